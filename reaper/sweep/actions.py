"""Warnings, snoozes and stops. Each locks the job's watch, so that a snooze and a stop cannot cross."""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta

from django.db import transaction
from django.utils import timezone

from gpuplatform.accounts.access import is_admin, require
from gpuplatform.accounts.audit import audit
from gpuplatform.accounts.models import User
from gpuplatform.core.problems import Problem, Refusal
from jobs import access, lifecycle, status_text
from jobs.dev import lifetime
from jobs.models import Attempt, Job, Kind
from jobs.states import State, StopReason
from reaper.exemptions import rule_for
from reaper.models import Exemption, IdleStop, ReaperSettings, Watch
from reaper.readings.running import rule_of
from reaper.rules.decision import Condition, warning_at
from reaper.rules.rule import Mode, Rule
from reaper.sweep import messages
from reaper.team_rules import TeamRules

SNOOZE_REFUSAL = "Only a job's submitter, its team's leads and admins can snooze it."
WASTEFUL = (Condition.IDLE, Condition.UNDERUSED, Condition.PARTIAL, Condition.HUNG)


def _locked(job: Job) -> Watch:
    return Watch.objects.select_for_update().get_or_create(job=job)[0]


@transaction.atomic
def warn(job: Job, rule: Rule) -> None:
    watch = _locked(job)
    if watch.is_snoozed:
        return
    # Not the sweep's own time: the grace starts when the warning goes out.
    watch.warned_at = now = timezone.now()
    stop_at = warning_at(now.timestamp(), rule).stop_at
    watch.stop_at = None if stop_at is None else datetime.fromtimestamp(stop_at, UTC)
    watch.warning, watch.warning_seen_at = messages.send_warning(job, watch), None
    watch.save(update_fields=["warned_at", "stop_at", "warning", "warning_seen_at"])
    lifecycle.note(job, f"Warned as idle. {watch.reason} {messages.outlook(job, watch)}")
    audit(None, "reaper.warn", str(job), stop_at=watch.stop_at, evidence=watch.evidence)


def warning_is_unseen(job: Job, watch: Watch) -> bool:
    return job.kind == Kind.CLUSTER and watch.stop_at is not None and watch.warning_seen_at is None


@transaction.atomic
def hold_until_seen(job: Job, rule: Rule) -> Watch:
    """A cluster's disk outlives its commands, so its grace runs only from when the warning is seen."""
    watch = _locked(job)
    if watch.stop_at is None or watch.warning_id is None:
        return watch
    watch.warning_seen_at = messages.seen_at(watch.warning_id)
    if watch.warning_seen_at:
        watch.stop_at = max(watch.stop_at, watch.warning_seen_at + timedelta(seconds=rule.grace))
    elif watch.stop_at <= timezone.now():
        watch.exemption = Exemption.UNSEEN
        messages.send_unseen_warning(job, watch)
    watch.save(update_fields=["warning_seen_at", "stop_at", "exemption"])
    return watch


@transaction.atomic
def report_underuse(job: Job) -> None:
    watch = _locked(job)
    watch.underuse_told_at = timezone.now()
    watch.save(update_fields=["underuse_told_at"])
    lifecycle.note(job, f"Underused. {watch.reason}")
    messages.send_underuse(job, watch)


@transaction.atomic
def report_hang(job: Job) -> None:
    watch = _locked(job)
    watch.hang_told_at = timezone.now()
    watch.save(update_fields=["hang_told_at"])
    lifecycle.note(job, f"Probably hung. {watch.reason}")
    messages.send_hang(job, watch)


@transaction.atomic
def clear_warning(job: Job, why: str) -> None:
    if Watch.objects.filter(job=job, warned_at__isnull=False).update(warned_at=None, stop_at=None):
        lifecycle.note(job, f"The idle warning is lifted. {why}")


@transaction.atomic
def reap(attempts: Sequence[Attempt], warned_at: datetime | None) -> bool:
    """Stop a job on the warning that the sweep saw. A sweep is slow, so what it saw may have changed."""
    job = attempts[0].job
    watch = _locked(job)
    rule, _ = rule_for(job, rule_of(attempts, TeamRules.saved()), watch.snoozed_until, timezone.now())
    is_due = rule.mode == Mode.STOP and watch.warned_at == warned_at and not warning_is_unseen(job, watch)
    held_now = set(job.attempts.filter(ended_at=None, gpus__gt=0))
    return is_due and held_now == set(attempts) and _stop(job, watch, None)


@transaction.atomic
def stop_now(job: Job, by: User) -> bool:
    require(access.may_stop(by, job), access.STOP_REFUSAL)
    watch = _locked(job)
    if watch.condition in WASTEFUL:
        return _stop(job, watch, by)
    return lifecycle.request_stop(job, StopReason.USER, by=by)


def _stop(job: Job, watch: Watch, by: User | None) -> bool:
    stopped = f"Stopped by {by.username}" if by else "Stopped"
    detail = f"{stopped} as idle. {watch.reason}"
    if not lifecycle.request_stop(job, StopReason.IDLE, by=by, detail=detail):
        return False
    grounds = {"warned_at": watch.warned_at, "usd_per_hour": watch.usd_per_hour, "evidence": watch.evidence}
    IdleStop.objects.create(job=job, by=by, **grounds)
    audit(by, "reaper.stop", str(job), **grounds)
    if by is None or by.pk != job.user_id:
        messages.send_stop(job, watch, detail)
    return True


@transaction.atomic
def snooze(job: Job, by: User, hours: float, reason: str) -> Watch:
    require(access.may_stop(by, job), SNOOZE_REFUSAL)
    most = ReaperSettings.current().max_snooze_hours
    if not 0 < hours <= most:
        raise Refusal(Problem("invalid", f"A snooze lasts more than 0 and at most {most} hours.", "hours"))
    watch = _locked(job)
    job.refresh_from_db(fields=["state"])
    if not job.is_live or job.state == State.STOPPING:
        raise Refusal(Problem("too_late", f"{job.name} has ended or is being stopped."), status=409)
    watch.snoozed_until, watch.snooze_reason = timezone.now() + timedelta(hours=hours), reason
    watch.warned_at = watch.stop_at = None
    watch.exemption = Exemption.SNOOZED
    watch.save(update_fields=["snoozed_until", "snooze_reason", "warned_at", "stop_at", "exemption"])
    lifecycle.note(
        job, f"{by.username} snoozed the reaper until {status_text.local_time(watch.snoozed_until)}: {reason}"
    )
    audit(by, "reaper.snooze", str(job), until=watch.snoozed_until, reason=reason, evidence=watch.evidence)
    return watch


@transaction.atomic
def end_snooze(job: Job, by: User) -> None:
    require(access.may_stop(by, job), SNOOZE_REFUSAL)
    watch = _locked(job)
    if watch.is_snoozed:
        watch.snoozed_until, watch.snooze_reason, watch.exemption = None, "", ""
        watch.save(update_fields=["snoozed_until", "snooze_reason", "exemption"])
        lifecycle.note(job, f"{by.username} ended the snooze.")
        audit(by, "reaper.unsnooze", str(job))


def may_put_under_rules(user: User, job: Job) -> bool:
    return job.user_id == user.pk or is_admin(user)


@transaction.atomic
def put_under_rules(job: Job, by: User) -> None:
    """A job that predates the platform gets a new warning, or a whole lifetime, before anything stops it."""
    require(may_put_under_rules(by, job), "Only its owner or an admin can put a job under the rules.")
    if job.predates_platform:
        lifetime.start_afresh(job.pk)
        lifecycle.put_under_rules(job, by)
