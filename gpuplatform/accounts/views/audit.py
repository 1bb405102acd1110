from django.core.paginator import Paginator
from django.db.models import Q
from django.http import HttpResponse
from django.shortcuts import render

from gpuplatform.accounts.access import is_admin, require
from gpuplatform.accounts.middleware import PageRequest
from gpuplatform.accounts.models import AuditEvent
from gpuplatform.accounts.views.forms import AuditFilter

SEARCHED = ("action", "target", "detail", "actor__username")
FILTERS = {"actor": "actor__username__iexact", "since": "at__date__gte", "until": "at__date__lte"}


def audit_log(request: PageRequest) -> HttpResponse:
    require(is_admin(request.user), "Only admins read the audit log.")
    form = AuditFilter(request.GET)
    events = AuditEvent.objects.select_related("actor").order_by("-at", "-id")
    if form.is_valid():
        wanted = form.cleaned_data
        events = events.filter(**{lookup: wanted[name] for name, lookup in FILTERS.items() if wanted[name]})
        for word in wanted["q"].split():
            matches = [(f"{name}__icontains", word) for name in SEARCHED]
            events = events.filter(Q(*matches, _connector=Q.OR))
    else:
        events = events.none()
    page = Paginator(events, 50).get_page(request.GET.get("page"))
    return render(request, "accounts/audit.html", {"form": form, "page": page})
