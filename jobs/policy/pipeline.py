"""Runs the policies of `settings.POLICIES` over a spec."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from django.conf import settings
from django.utils.module_loading import import_string

from gpuplatform.core.faults import report_fault
from gpuplatform.core.problems import Problem
from jobs.policy.base import Outcome, Plan, Policy, Submission, Verdict, refused
from jobs.spec.masking import Masker, masker_for

POLICY_ERROR = "policy_error"


@dataclass(frozen=True)
class PipelineRun:
    plan: Plan
    outcomes: tuple[Outcome, ...]
    warnings: tuple[str, ...]
    problems: tuple[Problem, ...]  # the refusals; none means that the job may run
    held_by: str = ""  # where all refusals are temporary, the policy of the first


def run_pipeline(plan: Plan, submission: Submission, only: Sequence[str] = ()) -> PipelineRun:
    """Every policy runs, also after a refusal, so that the submitter learns everything at once."""
    outcomes: list[Outcome] = []
    problems: list[Problem] = []
    for path in only or settings.POLICIES:
        policy: Policy = import_string(path)()
        try:
            outcome = policy.apply(plan, submission)
        except Exception as error:
            # Temporary, so that a queued job waits for the mended policy and does not fail.
            message = report_fault(f"The {policy.name} policy", error)
            outcome = refused(message, code=POLICY_ERROR, temporary=True)
        if outcome is None:
            continue
        before, plan = plan, outcome.plan or plan
        outcome = _masked(outcome, masker_for(before.spec, plan.spec))
        outcomes.append(replace(outcome, policy=policy.name))
        if outcome.verdict is Verdict.REFUSED:
            line = plan.spec.line_of(outcome.field or "")
            problems.append(Problem(outcome.code or policy.name, outcome.message, outcome.field, line))
        if outcome.code == POLICY_ERROR:
            break  # Later policies would lack its result, and it may have broken the transaction.
    warnings = tuple(warning for outcome in outcomes for warning in outcome.warnings)
    refusals = [outcome for outcome in outcomes if outcome.verdict is Verdict.REFUSED]
    is_held = refusals and all(refusal.temporary for refusal in refusals)
    return PipelineRun(
        plan, tuple(outcomes), warnings, tuple(problems), refusals[0].policy if is_held else ""
    )


def _masked(outcome: Outcome, mask: Masker) -> Outcome:
    """A policy may quote any part of the spec, such as a path that a secret was filled into."""
    return replace(outcome, message=mask(outcome.message), warnings=tuple(map(mask, outcome.warnings)))
