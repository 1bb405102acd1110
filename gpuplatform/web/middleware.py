"""Middleware that keeps Back, reloading and signing in again from ending on a broken page."""

from collections.abc import Callable
from typing import Any
from urllib.parse import urlsplit

from django.contrib import messages
from django.contrib.auth.middleware import LoginRequiredMiddleware
from django.contrib.auth.views import redirect_to_login
from django.http import HttpRequest, HttpResponse, HttpResponseNotAllowed, HttpResponseRedirect
from django.utils.cache import patch_vary_headers
from django.utils.http import url_has_allowed_host_and_scheme

from gpuplatform.web.errors import method_not_allowed

Handler = Callable[[HttpRequest], HttpResponse]


def vary_on_htmx(get_response: Handler) -> Handler:
    """A page refreshes itself from its own address. Without `Vary`, Back shows that fragment alone."""

    def middleware(request: HttpRequest) -> HttpResponse:
        response = get_response(request)
        patch_vary_headers(response, ["HX-Request"])
        return response

    return middleware


class LoginRequired(LoginRequiredMiddleware):
    """After signing in, someone who pressed a button returns to its page: a POST cannot be repeated."""

    def handle_no_permission(self, request: HttpRequest, view_func: Any) -> HttpResponseRedirect:
        if request.method in ("GET", "HEAD"):
            return super().handle_no_permission(request, view_func)
        if "HX-Request" not in request.headers:
            messages.warning(request, "You were signed out, so nothing was changed. Sign in and try again.")
        return redirect_to_login(_referring_page(request), self.get_login_url(view_func))


def _referring_page(request: HttpRequest) -> str:
    referrer = request.headers.get("Referer", "")
    if not url_has_allowed_host_and_scheme(referrer, request.get_host()):
        return "/"
    return urlsplit(referrer)._replace(scheme="", netloc="").geturl()


def explain_wrong_method(get_response: Handler) -> Handler:
    """Django's 405 is an empty page. A bookmark or Back can open the address that a button posts to."""

    def middleware(request: HttpRequest) -> HttpResponse:
        response = get_response(request)
        if not isinstance(response, HttpResponseNotAllowed):
            return response
        reply = method_not_allowed(request)
        reply["Allow"] = response["Allow"]
        return reply

    return middleware
