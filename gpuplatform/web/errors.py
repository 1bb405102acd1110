"""What a request gets when it fails outside a view: a page, or under /api/ the API's shape of refusal."""

import sys
from dataclasses import asdict

from django.core.exceptions import RequestDataTooBig
from django.db import OperationalError
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.template.loader import render_to_string

from gpuplatform.core.problems import Problem


def error_reply(request: HttpRequest, status: int, code: str, title: str, message: str) -> HttpResponse:
    if request.path.startswith("/api/"):
        return JsonResponse({"errors": [asdict(Problem(code, message))]}, status=status)
    # The shell reads the user and the database, which a broken request or server may not have.
    in_shell = status in (403, 404, 405) and hasattr(request, "user")
    context = {"status": status, "title": title, "message": message}
    return HttpResponse(render_to_string("error.html", context, request if in_shell else None), status=status)


def bad_request(request: HttpRequest, exception: Exception) -> HttpResponse:
    if isinstance(exception, RequestDataTooBig):
        return error_reply(request, 413, "too_large", "Too large", "The request is too large. Send less.")
    message = "The request could not be read, or names a host that this server does not answer for."
    return error_reply(request, 400, "bad_request", "Bad request", message)


def forbidden(request: HttpRequest, exception: Exception) -> HttpResponse:
    message = str(exception) or "Your role does not allow this. An admin can change your role and teams."
    return error_reply(request, 403, "permission_denied", "Not allowed", message)


def csrf_failure(request: HttpRequest, reason: str = "") -> HttpResponse:
    message = "Nothing was changed. Go back, reload the page and try again. This site needs cookies."
    return error_reply(request, 403, "csrf_failed", "That form has expired", message)


def not_found(request: HttpRequest, exception: Exception) -> HttpResponse:
    message = (
        "There is no such route. /api/v1/docs/ lists them."
        if request.path.startswith("/api/")
        else "There is nothing at this address, or it belongs to a team that you are not in."
    )
    return error_reply(request, 404, "not_found", "Not found", message)


def method_not_allowed(request: HttpRequest) -> HttpResponse:
    message = (
        f"This route does not take {request.method}."
        if request.path.startswith("/api/")
        else "This address is not for opening by itself. Nothing was changed. Go back and use the button."
    )
    return error_reply(request, 405, "method_not_allowed", "Nothing to show here", message)


def too_many_requests(request: HttpRequest) -> HttpResponse:
    return error_reply(request, 429, "throttled", "Too many attempts", "Wait a minute, then try again.")


def server_error(request: HttpRequest) -> HttpResponse:
    if _is_database_outage(sys.exception()):
        message = "The database cannot be reached just now. Try again in a moment."
        reply = error_reply(request, 503, "unavailable", "Back in a moment", message)
        reply["Retry-After"] = "5"
        return reply
    message = "The fault is ours, and the server's log has the details. Try again in a moment."
    return error_reply(request, 500, "server_error", "Something went wrong", message)


def _is_database_outage(error: BaseException | None) -> bool:
    """A failed connection has no SQLSTATE. 08 is a broken one, and 57P a server that stops or starts."""
    state = getattr(error and error.__cause__, "sqlstate", None)
    return isinstance(error, OperationalError) and (state is None or state.startswith(("08", "57P")))
