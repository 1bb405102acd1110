from django.http import HttpResponse
from django.shortcuts import redirect

from gpuplatform.accounts.middleware import PageRequest
from gpuplatform.accounts.models import Role


def home(request: PageRequest) -> HttpResponse:
    """Each role starts on its own page."""
    user = request.user
    led = user.memberships.filter(is_lead=True).order_by("team__name").first()
    if user.role == Role.FINANCE:
        return redirect("costs:finance")
    if user.role == Role.ENGINEER and led:
        return redirect("costs:team", led.team.name)
    return redirect("jobs:list")
