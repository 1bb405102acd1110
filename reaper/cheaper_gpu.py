"""Whether a cheaper GPU would have held a job. In doubt there is no advice."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import NamedTuple

from costs.charges.commitments import committed_today
from jobs.catalog.placement import Offer
from jobs.models import Attempt, Job, Origin
from jobs.policy.base import Submission
from jobs.policy.pipeline import POLICY_ERROR
from jobs.spec.model import COST_OWNER_LABEL, Accelerator, Request, Spec, Spot
from jobs.spec.parse import parse_spec
from jobs.states import State
from jobs.submit import apply_policies
from reaper.readings.memory import MemoryUse
from reaper.readings.running import site_of

HEADROOM = 1.25
LEAST_GIB = 1  # With less, the job has not begun its work, or the readings are silent zeros.
LEAST_SECONDS = 1800
LEAST_COVERAGE = 0.95
BOOT_SECONDS = 600  # An attempt's machines are billed before anything on them can report.
LEAST_SAVING = Decimal("0.1")
MOST_KINDS = 4  # of a job's choices of node, as each is priced with every GPU


class GpuModel(NamedTuple):
    usable_gib: int  # Drivers and error correction take part of the advertised size.
    has_bfloat16: bool = True


# Those that may be advised: NVIDIA's, on x86 hosts.
MODELS = {
    "T4": GpuModel(15, has_bfloat16=False),
    "V100": GpuModel(16, has_bfloat16=False),
    "V100-32GB": GpuModel(32, has_bfloat16=False),
    "L4": GpuModel(22),
    "A10": GpuModel(22),
    "A10G": GpuModel(22),
    "A100": GpuModel(40),
    "A40": GpuModel(44),
    "A6000": GpuModel(44),
    "L40": GpuModel(44),
    "L40S": GpuModel(44),
    "A100-80GB": GpuModel(80),
    "H100": GpuModel(79),
    "H200": GpuModel(140),
}


@dataclass(frozen=True)
class CheaperGpu:
    offer: Offer
    usable_gib: int
    paid_usd_per_hour: Decimal
    break_even: Decimal  # how many times as long it may take there, for the same cost


def find(job: Job, attempts: Sequence[Attempt], memory: MemoryUse) -> CheaperGpu | None:
    """The cheapest offer of as many GPUs of another type, that the policies would let this job take today."""
    last = attempts[-1]
    paid, count = last.usd_per_hour, last.gpus / max(1, last.nodes)
    if not paid or count % 1 or not _peak_is_trusted(job, attempts, memory):
        return None
    names = _models_that_hold(memory, last.accelerator)
    offers = _offers(job, last, [Accelerator(name, count) for name in names]) if names else []
    if last.cluster in committed_today():  # Moving elsewhere would add a cost, and save none.
        offers = [offer for offer in offers if offer.cluster == last.cluster]
    cheaper = [
        CheaperGpu(offer, MODELS[offer.placement.accelerator.upper()].usable_gib, paid, paid / price)
        for offer in offers
        if offer.placement.accelerator.upper() in names
        and (price := offer.usd_per_hour)
        and price <= paid * (1 - LEAST_SAVING)
    ]
    return max(cheaper, key=lambda each: each.break_even, default=None)


def _peak_is_trusted(job: Job, attempts: Sequence[Attempt], memory: MemoryUse) -> bool:
    # A failed job may have asked for more than any reading shows. Tasks have GPUs of their own.
    if job.state == State.FAILED or job.commands_failed or any(attempt.task_id for attempt in attempts):
        return False
    expected = sum(max(0, attempt.duration.total_seconds() - BOOT_SECONDS) for attempt in attempts)
    is_covered = memory.memory_seconds >= max(LEAST_SECONDS, expected * LEAST_COVERAGE)
    return is_covered and (memory.peak_gib or 0) >= LEAST_GIB


def _models_that_hold(memory: MemoryUse, ran_on: str) -> list[str]:
    """Code that ran on a GPU with bfloat16 may need it."""
    own = MODELS.get(ran_on.upper())
    may_need_bfloat16 = own is None or own.has_bfloat16
    return [
        name
        for name, model in MODELS.items()
        if model is not own
        and model.usable_gib >= (memory.peak_gib or 0) * HEADROOM
        and (model.has_bfloat16 or not may_need_bfloat16)
    ]


def _offers(job: Job, last: Attempt, gpus: Sequence[Accelerator]) -> list[Offer]:
    spec = _spec_of(job, last)
    if spec is None or job.user is None:
        return []
    # With its own GPU among them, a site near its data still beats one that is only cheap.
    choices = [*gpus, Accelerator(last.accelerator, gpus[0].count)]
    kinds = _kinds_of_node(spec, last)
    requests = tuple(replace(kind, accelerator=gpu) for kind in kinds for gpu in choices)
    result = apply_policies(replace(spec, requests=requests, ordered=False), Submission(job.user))
    # A job that would only have to wait, as behind its own GPUs under a cap, may still go there.
    is_refused = result.problems and not result.held_by
    if is_refused or any(problem.code == POLICY_ERROR for problem in result.problems):
        return []
    return [option.offer for option in result.plan.options]


def _kinds_of_node(spec: Spec, last: Attempt) -> list[Request]:
    """What the job asks for, apart from its GPUs."""
    kinds: list[Request] = []
    for request in spec.requests:
        # Spot against on demand would compare the markets, not the GPUs.
        spot = request.spot if last.spot else Spot.NEVER
        kind = replace(request, accelerator=None, instance_type=None, spot=spot)
        if kind not in kinds and len(kinds) < MOST_KINDS:
            kinds.append(kind)
    return kinds


def _spec_of(job: Job, last: Attempt) -> Spec | None:
    if job.origin != Origin.DISCOVERED:
        return parse_spec(job.spec_text, list(job.uploads.values_list("path", flat=True))).spec
    # What ties a job that was started with `sky` to its place is unknown, so it stays there.
    here = Request(cloud=site_of(last), region=last.region or None)
    labels = {**job.labels, COST_OWNER_LABEL: job.cost_owner.name if job.cost_owner else ""}
    return Spec(job.name, "true", (here,), num_nodes=last.nodes, labels=labels)
