"""Runs the policies of `settings.POLICIES` over a spec."""

from dataclasses import dataclass

from django.conf import settings
from django.utils.module_loading import import_string

from gpuplatform.core.problems import Problem
from jobs.policy.base import Plan, Policy, Submission, Verdict


@dataclass(frozen=True)
class PolicyResult:
    policy: str
    verdict: Verdict
    message: str


@dataclass(frozen=True)
class PipelineResult:
    plan: Plan
    decisions: tuple[PolicyResult, ...]
    warnings: tuple[str, ...]
    problems: tuple[Problem, ...]  # the refusals; none means that the job may run
    held_by: str = ""  # where all refusals are temporary, the policy of the first


def run_pipeline(plan: Plan, submission: Submission) -> PipelineResult:
    """Every policy runs, also after a refusal, so that the submitter learns everything at once."""
    decisions: list[PolicyResult] = []
    warnings: list[str] = []
    problems: list[Problem] = []
    holding: list[str] = []
    for path in settings.POLICIES:
        policy: Policy = import_string(path)()
        outcome = policy.apply(plan, submission)
        if outcome is None:
            continue
        plan = outcome.plan or plan
        decisions.append(PolicyResult(policy.name, outcome.verdict, outcome.message))
        warnings += outcome.warnings
        if outcome.verdict is Verdict.REFUSED:
            line = plan.spec.line_of(outcome.field or "")
            problems.append(Problem(outcome.code or policy.name, outcome.message, outcome.field, line))
            holding += [policy.name] if outcome.temporary else []
    held_by = holding[0] if holding and len(holding) == len(problems) else ""
    return PipelineResult(plan, tuple(decisions), tuple(warnings), tuple(problems), held_by)
