"""Where machines send their job's output. See sender.sh."""

import sys
from dataclasses import astuple, replace
from datetime import timedelta

from django.conf import settings
from django.contrib.auth.decorators import login_not_required
from django.core import signing
from django.core.cache import cache
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.utils import timezone
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.http import require_POST

from gpuplatform.core import clock
from jobs import lifecycle
from jobs.backends.base import LogBatch
from jobs.backends.run_log import CLUSTER_FAILURES, Cursor, LogParser, Position
from jobs.logs import store
from jobs.logs.policy import MAX_BYTES, OutputToken
from jobs.logs.writer import Writer
from jobs.models import Job, Kind, Log
from jobs.policy.tokens import job_of
from jobs.states import State

PAUSE_SECONDS = 10
LONGEST_PAUSE_SECONDS = 300
SHORT_PAUSE_SECONDS = 1
LONGEST_BAR = 300  # A position travels in a header.
_SALT = "jobs.logs.position"


@login_not_required
@csrf_exempt
@require_POST
def receive(request: HttpRequest) -> HttpResponse:
    """The reply is `stop`, or the seconds to pause, the bytes taken and the position after them."""
    token = OutputToken.read(request.headers.get("Authorization", "").removeprefix("Bearer "))
    position = _read_position(request.headers.get("Position", ""))
    if token is None or position is None:
        return _reply("stop", 401)
    if len(request.body) > MAX_BYTES:
        return _reply(f"Send at most {MAX_BYTES} bytes at once.", 413)
    job = job_of(token, request.headers.get("Cluster", ""), request.headers.get("Managed-Job", ""))
    if job is None:
        return _reply("The job has not been discovered yet.", 202)
    if job.state in (State.QUEUED, State.LAUNCHING):
        # After a restore, its stored secrets are masked only once it has been adopted.
        return _reply("The job's launch has not been confirmed yet.", 202)
    if not job.is_live:
        return _reply("stop", 410)
    reply, status = _take(job, request.body, position)
    # A cluster that takes itself down may be gone before SkyPilot is next asked for its log.
    if job.kind == Kind.CLUSTER and status in CLUSTER_FAILURES:
        lifecycle.record_failed_commands(job.pk, CLUSTER_FAILURES[status])
    return _reply(reply)


@transaction.atomic
def _take(job: Job, output: bytes, position: Position) -> tuple[str, str]:
    """Returns the reply, and the run's status if it has finished."""
    logs = Log.objects.select_related("job").select_for_update(no_key=True, of=["self"])
    log, _ = logs.get_or_create(job=job)
    cursor = Cursor.parse(log.cursor)
    # What comes before the mark cannot be told from another attempt's, so only SkyPilot's copy of it counts.
    parser = LogParser(sys.maxsize, cursor.copied, position)
    is_full = len(output) == MAX_BYTES
    # An unfinished line waits for its rest, or half a secret would slip past the mask.
    taken = max(output.rfind(b"\n"), output.rfind(b"\r", 0, -1)) + 1
    if is_full and not taken:  # The parser cuts so long a line, and ignores its rest.
        output, taken = output + b"\n", len(output)
    text = parser.feed(output)
    moved = cursor.counting(parser.mark, parser.lines)
    if moved != cursor:
        _append(log, LogBatch(text, str(moved), parser.progress))
    pause = SHORT_PAUSE_SECONDS if is_full or _is_awaited(log) else _usual_pause()
    return f"{pause} {taken} {_signed_position(log.job, parser.position)}", parser.final_status


def _append(log: Log, batch: LogBatch) -> None:
    writer = Writer(log)
    writer.add(batch)
    if log.cursor != batch.cursor:
        writer.save()
    # Whoever was reading this log from SkyPilot finds that it has moved on, and gives up.
    log.sent_at = log.read_at = timezone.now()
    log.leased_until = None
    log.save(update_fields=["sent_at", "read_at", "leased_until"])


def _usual_pause() -> int:
    """It grows with the number of machines that send, so that they never crowd out the pages."""
    return cache.get_or_set("output-pause", _fair_pause, timeout=30) or PAUSE_SECONDS


def _fair_pause() -> int:
    lately = timezone.now() - timedelta(seconds=LONGEST_PAUSE_SECONDS)
    senders = Log.objects.filter(complete=False, sent_at__gt=lately).count()
    return min(max(PAUSE_SECONDS, senders // int(settings.LOG_SENDS_PER_SECOND)), LONGEST_PAUSE_SECONDS)


def _is_awaited(log: Log) -> bool:
    """Someone is watching, and gets the lines from the machine and not from SkyPilot."""
    is_sending = clock.is_fresh(log.sent_at, store.SENDING_FOR)
    return is_sending and clock.is_fresh(log.watched_at, store.WATCHED_FOR)


def _signed_position(job: Job, position: Position) -> str:
    shortened = replace(position, bar=job.mask(position.bar)[:LONGEST_BAR])
    return signing.Signer(salt=_SALT).sign_object(astuple(shortened), compress=True)


def _read_position(text: str) -> Position | None:
    try:
        return Position(*signing.Signer(salt=_SALT).unsign_object(text)) if text else Position()
    except signing.BadSignature:
        return None


def _reply(text: str, status: int = 200) -> HttpResponse:
    return HttpResponse(text, status=status, content_type="text/plain")
