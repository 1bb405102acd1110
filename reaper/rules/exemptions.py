"""Jobs that the rule spares."""

from dataclasses import replace
from datetime import datetime

from jobs.models import Job
from jobs.spec.model import Priority
from reaper.rules.rule import Mode, Rule


def rule_for(job: Job, rule: Rule, snoozed_until: datetime | None, now: datetime) -> tuple[Rule, str]:
    """The team's rule as it holds for this job, and why the job would not be stopped, if so."""
    # The label alone does not make one: only a job within the dev cap is given `is_dev`.
    if job.is_dev and (job.expires_at is None or job.expires_at > now):
        return replace(rule, mode=Mode.OFF), "Dev environment"
    if snoozed_until is not None and snoozed_until > now:
        return replace(rule, mode=Mode.OFF), "Snoozed"
    if rule.mode == Mode.OFF:
        return rule, "The rule is off"
    if job.priority == Priority.EMERGENCY:
        return replace(rule, mode=Mode.WARN), "Emergency: only warned"
    return rule, "The rule only warns" if rule.mode == Mode.WARN else ""
