"""Jobs that the rule spares."""

from dataclasses import replace
from datetime import datetime

from jobs.models import Job
from jobs.spec.model import Priority
from reaper.models import Exemption
from reaper.rules.rule import Mode, Rule


def rule_for(job: Job, rule: Rule, snoozed_until: datetime | None, now: datetime) -> tuple[Rule, str]:
    """The team's rule as it holds for this job, and the job's `Exemption`, if it has one."""
    # The label alone does not make one: only a job within the dev cap is given `is_dev`.
    if job.is_dev and (job.expires_at is None or job.expires_at > now):
        return replace(rule, mode=Mode.OFF), Exemption.DEV
    if job.is_replica:
        return replace(rule, mode=Mode.OFF), Exemption.REPLICA
    if snoozed_until is not None and snoozed_until > now:
        return replace(rule, mode=Mode.OFF), Exemption.SNOOZED
    if rule.mode == Mode.OFF:
        return rule, Exemption.RULE_OFF
    if job.predates_platform:
        return replace(rule, mode=Mode.WARN), Exemption.PREDATES
    if job.priority == Priority.EMERGENCY:
        return replace(rule, mode=Mode.WARN), Exemption.EMERGENCY
    return rule, Exemption.RULE_WARNS if rule.mode == Mode.WARN else ""
