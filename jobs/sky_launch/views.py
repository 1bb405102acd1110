"""The route that SkyPilot calls. Its body carries secrets in clear, and is never logged or stored."""

from ipaddress import ip_address, ip_network

from django.conf import settings
from django.contrib.auth.decorators import login_not_required
from django.core.exceptions import RequestDataTooBig
from django.http import HttpRequest, HttpResponse
from django.utils.crypto import constant_time_compare
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.debug import sensitive_variables
from django.views.decorators.http import require_POST

from gpuplatform.accounts.models import Organisation
from gpuplatform.core.faults import report_fault
from gpuplatform.core.problems import Refusal
from jobs.sky_launch import protocol, rollout
from jobs.sky_launch.install import accepted_tokens

NOT_TRUSTED = (
    "gpuplatform does not accept this SkyPilot server's token. An admin must run `sky_policy` again."
)


@login_not_required
@csrf_exempt
@require_POST
@sensitive_variables()
def admin_policy(request: HttpRequest) -> HttpResponse:
    organisation = Organisation.current()
    response = _respond(request, organisation)
    # Also for a caller with a wrong token, which must know whether to let the launch through.
    response[protocol.MODE_HEADER] = organisation.sky_launch_mode
    return response


def _respond(request: HttpRequest, organisation: Organisation) -> HttpResponse:
    if not _is_trusted(request):
        return _text(NOT_TRUSTED, 401)
    try:
        answer = rollout.answer(protocol.decode(request.body), organisation)
    except RequestDataTooBig:
        return _text("The task is too large. Move long scripts into files.", 400)
    except Refusal as refusal:
        # Only a 400 shows our text to the engineer.
        reasons = "".join(f"\n  - {problem.message}" for problem in refusal.problems)
        return _text(f"gpuplatform refused this launch:{reasons}", 400)
    except Exception as error:
        # SkyPilot has checked the task's shape, so the fault is taken to be ours.
        return _text(report_fault("gpuplatform's check of this launch", error), 400)
    return HttpResponse(protocol.encode(answer), content_type="application/json")


def _is_trusted(request: HttpRequest) -> bool:
    """A caller can act as any user and read injected settings, so a stranger gets no answer at all."""
    shown = request.headers.get("Authorization", "")
    if any(constant_time_compare(shown, f"Bearer {token}") for token in accepted_tokens()):
        return True
    # Behind a proxy every request has the proxy's address. A browser sends no JSON across sites unasked.
    is_direct = not {"X-Forwarded-For", "Forwarded"} & set(request.headers)
    if not (settings.SKY_POLICY_OPEN_TO and is_direct and request.content_type == "application/json"):
        return False
    caller = ip_address(request.META.get("REMOTE_ADDR") or "::")
    return any(caller in ip_network(network) for network in settings.SKY_POLICY_OPEN_TO)


def _text(message: str, status: int) -> HttpResponse:
    return HttpResponse(message, content_type="text/plain; charset=utf-8", status=status)
