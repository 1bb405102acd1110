"""Where samplers report. The reply is the seconds until the next report, or `stop`."""

import json
import math
import re

from django.contrib.auth.decorators import login_not_required
from django.http import HttpRequest, HttpResponse, QueryDict
from django.utils import timezone
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.http import require_POST

from jobs.models import Job, Task
from jobs.policy.tokens import job_of
from jobs.states import ENDED
from reaper.models import Watch
from reaper.readings import store
from reaper.sampler import nvidia_smi
from reaper.sampler.tokens import Token
from reaper.team_rules import TeamRules

MAX_BYTES = 256 * 1024
_UNTIL_DISCOVERED = 15


@login_not_required
@csrf_exempt
@require_POST
def receive(request: HttpRequest) -> HttpResponse:
    token = Token.read(request.headers.get("Authorization", "").removeprefix("Bearer "))
    if token is None:
        return _reply("stop", 401)
    if len(request.body) > MAX_BYTES:
        return _reply(f"A report holds at most {MAX_BYTES} bytes.", 413)
    form = request.POST
    cluster, cloud = _cluster_and_cloud(form.get("cluster", ""))
    if cloud == "Kubernetes":
        # It came along for a fallback elsewhere. Prometheus has these GPUs, and they must not count twice.
        return _reply("stop")
    job = job_of(token, cluster, _word(form.get("managed_job", "")))
    if job is None:
        return _reply(_UNTIL_DISCOVERED, 202)
    if not job.is_live:
        return _reply("stop", 410)
    tasks = list(job.tasks.all())
    task = _task_on(cluster, tasks)
    if tasks and task is None:
        return _reply(_UNTIL_DISCOVERED, 202)
    _record(job, task, form)
    return _reply(TeamRules.saved().of((task or job).team_id).resolution)


def _task_on(cluster: str, tasks: list[Task]) -> Task | None:
    """Two stages can have one cluster name, and the earlier has ended by the time the later reports."""
    named = [task for task in tasks if task.remote_name == cluster]
    return min(named, key=lambda task: task.state in ENDED, default=None)


def _record(job: Job, task: Task | None, form: QueryDict) -> None:
    node, output, age = _word(form.get("node", "")), form.get("readings", ""), form.get("age", "0")
    if not re.fullmatch(r"[0-9]{1,5}", age):
        return  # The machine's clock has jumped, so nobody knows when these readings were taken.
    report = nvidia_smi.parse(output, form.get("visible", ""))
    if report.use:
        # By our clock: the machine's may be wrong.
        at = math.floor(timezone.now().timestamp()) - int(age)
        store.save([store.Frame(job.pk, node, at, task_id=task.pk if task else None, **vars(report))])
    else:
        Watch.objects.update_or_create(job=job, defaults={"sampler_note": nvidia_smi.why_empty(output)})


def _cluster_and_cloud(cluster_info: str) -> tuple[str, str]:
    """From SKYPILOT_CLUSTER_INFO, which the local runner lacks."""
    try:
        info = json.loads(cluster_info[:1000])
        return _word(info["cluster_name"]), _word(info["cloud"])
    except (ValueError, LookupError, TypeError, RecursionError):
        return "", ""


def _word(text: str) -> str:
    return re.sub(r"[^\w.-]", "", text, flags=re.ASCII)[:120]


def _reply(text: str | int, status: int = 200) -> HttpResponse:
    return HttpResponse(str(text), status=status, content_type="text/plain")
