"""The panel of a dev environment's page: how to connect, and when it ends."""

import shlex
from urllib.parse import urlsplit

from django.conf import settings
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.utils import timezone
from django.views.decorators.http import require_POST, require_safe

from gpuplatform.accounts.middleware import PageRequest
from gpuplatform.core.problems import Refusal
from jobs.access import visible_job
from jobs.backends import SKYPILOT
from jobs.backends.local import working_directory
from jobs.dev import lifetime
from jobs.dev.models import DevRule
from jobs.models import Job, Kind
from jobs.states import State


@require_safe
def panel(request: PageRequest, job_id: int) -> HttpResponse:
    job = visible_job(request, job_id)
    if not job.is_dev or not job.is_live or job.state == State.STOPPING:
        return HttpResponse()
    is_owner = job.user_id == request.user.pk
    context = {
        "job": job,
        "rule": DevRule.current(),
        "left": job.expires_at and job.expires_at - timezone.now(),
        "may_extend": lifetime.may_extend(request.user, job) and lifetime.is_extensible(job),
        "steps": _steps(job) if is_owner and job.kind == Kind.CLUSTER else [],
    }
    return render(request, "dev/panel.html", context)


def _steps(job: Job) -> list[tuple[str, str]]:
    if job.backend != SKYPILOT:
        folder = shlex.quote(str(working_directory(job.ref)))
        return [("It runs on this machine. Its files are here", f"cd {folder}")]
    address = urlsplit(settings.SKYPILOT_API_SERVER_ENDPOINT)
    endpoint = address._replace(netloc=address.netloc.rpartition("@")[2]).geturl()  # without our password
    name = shlex.quote(job.remote_name)
    return [
        ("Once, point sky at the server", f"sky api login -e {shlex.quote(endpoint)}"),
        ("Open a shell", f"sky status {name} && ssh {name}"),
        ("Then VS Code works too", f"code --remote ssh-remote+{name}"),
        ("Or send it a command", f"sky exec {name} -- nvidia-smi"),
    ]


@require_POST
def extend(request: PageRequest, job_id: int) -> HttpResponse:
    job = visible_job(request, job_id)
    try:
        lifetime.extend(job.pk, request.user)
    except Refusal as refusal:
        messages.error(request, str(refusal))
    return redirect(job)
