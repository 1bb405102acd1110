"""The policies' answer to a whole sweep, and its price."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from itertools import takewhile

from django.conf import settings

from gpuplatform.accounts.models import User
from gpuplatform.core import hooks
from gpuplatform.core.problems import Problem, Refusal
from jobs import submit
from jobs.admission.amounts import most_in_all, of_plan
from jobs.admission.policy import ApprovalPolicy
from jobs.capacity.policy import place_another
from jobs.capacity.room import placing_together
from jobs.catalog.addresses import read_address
from jobs.catalog.datasets import BY_NAME, Replicas, address_by_name, load_replicas, replicas_of
from jobs.catalog.sites import azure_account
from jobs.policy.base import Plan, Submission
from jobs.policy.builtin.placement import PlacementPolicy
from jobs.policy.builtin.setup_once import SetupOncePolicy
from jobs.policy.pipeline import PipelineRun, run_pipeline
from jobs.spec.model import Mount
from jobs.sweeps.points import Point, has_matrix, of_point, read_points

MAX_PLACEMENTS = 50  # Each is a run of every policy, while the submitter waits.


@dataclass(frozen=True)
class Price:
    """Of all of a sweep's jobs. None is unknown."""

    jobs: int
    gpus: Decimal
    usd_per_hour: Decimal | None
    max_usd: Decimal | None  # up to their limits, on the dearest offers that they may move on to


@dataclass(frozen=True)
class SweepPreview(submit.Preview):
    """`spec` and `result` are the first job's."""

    reviewed: Sequence[tuple[Point, PipelineRun]] = ()  # every point, or none

    @property
    def price(self) -> Price | None:
        plans = [result.plan for _, result in self.reviewed]
        if not plans:
            return None
        offers = [plan.options[0].offer for plan in plans]
        gpus = sum((offer.placement.gpus for offer in offers), Decimal(0))
        per_hour = _total([offer.usd_per_hour for offer in offers])
        return Price(len(plans), gpus, per_hour, _total([_max_usd(result) for _, result in self.reviewed]))


def preview_any(text: str, user: User, uploads: Collection[str] = ()) -> submit.Preview:
    """Of a job or, with a matrix, of a sweep. Writes nothing."""
    if not has_matrix(text):
        return submit.preview(text, user, uploads)
    try:
        points = read_points(text, uploads)
    except Refusal as refusal:
        return SweepPreview(None, refusal.problems, None)
    return review_points(points, text, Submission(user, together=len(points)))


@placing_together()
def review_points(points: Sequence[Point], text: str, submission: Submission) -> SweepPreview:
    """Points that must be placed alike share one run of the policies. Each passes them again at launch."""
    first, account = points[0].spec, azure_account()
    known = load_replicas(account)
    keys = [_placement_key(point, account, known) for point in points]
    if len(set(keys)) > MAX_PLACEMENTS:
        message = (
            f"These jobs mount {len(set(keys))} different sets of datasets, volumes or paths, over the "
            f"limit of {MAX_PLACEMENTS}. Split the sweep."
        )
        return SweepPreview(first, [Problem("too_large", message, "matrix", first.line_of("matrix"))], None)

    results: dict[str, PipelineRun] = {}
    reviewed: list[tuple[Point, PipelineRun]] = []
    for point, key in zip(points, keys, strict=True):
        if key in results and place_another(results[key]):
            problems = _company_problems(point, results[key].plan, submission)
        else:
            results[key] = submit.apply_policies(point.spec, submission)
            problems = list(results[key].problems)
        reviewed.append((point, results[key]))
        if problems:
            is_first = point is points[0]
            problems = problems if is_first else of_point(problems, point.values, text, first)
            return SweepPreview(first, problems, reviewed[0][1])

    return SweepPreview(first, _problems_together(reviewed, submission), reviewed[0][1], reviewed)


def _placement_key(point: Point, account: str, known: list[Replicas]) -> str:
    """All of a spec that a built-in policy decides by. Its variables are in no `repr`."""
    mounts = {path: _kind_of(mount, account, known) for path, mount in point.spec.mounts.items()}
    rest = replace(point.spec, mounts={}, workdir=None, loose_files=frozenset(), repository=None, lines={})
    return repr((rest, mounts))


def _kind_of(mount: Mount, account: str, known: list[Replicas]) -> object:
    """Which dataset it reads matters, but not which part of one, nor which other bucket or file."""
    source, mode = mount.source, mount.options.get("mode")
    if "://" not in source:
        return mode
    address = address_by_name(source, known) if source.startswith(BY_NAME) else read_address(source, account)
    if replicas := address and replicas_of(address, known):
        return mode, replicas.dataset, list(replicas.mountable().by_site)
    scheme = source.partition("://")[0]
    return mode, source if scheme in ("dataset", "volume") else scheme


def _company_problems(point: Point, shared: Plan, submission: Submission) -> list[Problem]:
    """A company's own policy may read anything, so it sees every point."""
    if not settings.COMPANY_POLICIES:
        return []
    own = {name: getattr(point.spec, name) for name in ("mounts", "workdir", "loose_files", "repository")}
    spec = replace(shared.spec, envs={**shared.spec.envs, **point.values}, **own)
    return list(run_pipeline(replace(shared, spec=spec), submission, settings.COMPANY_POLICIES).problems)


def _problems_together(
    reviewed: Sequence[tuple[Point, PipelineRun]], submission: Submission
) -> list[Problem]:
    try:
        hooks.check_together([result.plan for _, result in reviewed], submission)
    except Refusal as refusal:
        return refusal.problems
    return []


def _max_usd(result: PipelineRun) -> Decimal | None:
    """A job may move on past its fallbacks, to any offer that was left out only for this launch."""
    for_one_launch = (SetupOncePolicy.name, ApprovalPolicy.name, PlacementPolicy.name)
    lasting = takewhile(lambda outcome: outcome.policy not in for_one_launch, result.outcomes)
    *_, allowed = (outcome.plan for outcome in lasting if outcome.plan)
    is_priced = all(option.offer.usd_per_hour is not None for option in allowed.options)
    limits = result.plan.spec.max_duration, result.plan.spec.max_cost
    return most_in_all(of_plan(allowed).usd_per_hour, *limits) if is_priced else None


def _total(amounts: list[Decimal | None]) -> Decimal | None:
    return None if None in amounts else sum(filter(None, amounts), Decimal(0))
