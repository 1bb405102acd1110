from django.contrib.auth.decorators import login_not_required
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from gpuplatform.web import PageRequest


def home(request: PageRequest) -> HttpResponse:
    return redirect("jobs:list")


@login_not_required
def healthz(request: HttpRequest) -> HttpResponse:
    return HttpResponse("ok\n", content_type="text/plain")
