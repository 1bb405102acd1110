"""What the sample teams do, and when. Pure, and the same for the same moment."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from decimal import Decimal
from random import Random

from gpuplatform.demo.prices import MACHINES, ZONES
from jobs.catalog.placement import KUBERNETES, Placement
from jobs.states import State, StopReason

DAYS = 90
HOUR, MINUTE = timedelta(hours=1), timedelta(minutes=1)


def cloud(name: str, instance_type: str, spot: bool = False) -> Placement:
    zone = ZONES[name][0]
    machine = next(machine for machine in MACHINES[name] if machine.instance_type == instance_type)
    gpus = Decimal(machine.gpus)
    return Placement(name, zone.region, zone.name, instance_type, 1, machine.accelerator, gpus, spot)


def onprem(gpu: str, gpus: int, nodes: int = 1) -> Placement:
    return Placement(KUBERNETES, "sample", nodes=nodes, accelerator=gpu, gpus_per_node=Decimal(gpus))


@dataclass(frozen=True)
class Routine:
    """A job that a team runs again and again."""

    name: str
    cost_owner: str  # empty: started with no label
    users: str
    placement: Placement
    hours: float  # of a usual run
    per_weekday: float
    is_dev: bool = False

    @property
    def labels(self) -> dict[str, str]:
        projects = [project for project, names in PROJECTS.items() if self.name in names.split()]
        labels = {"project": projects[0]} if projects else {}
        return labels | {"dev": "true"} if self.is_dev else labels


_UNPRICED = Placement("runpod", "US", accelerator="L40S", gpus_per_node=Decimal(2))
ROUTINES = [
    Routine("ranker-train", "search/ranking", "eng1 eng2", cloud("aws", "p4d.24xlarge", spot=True), 6, 1.2),
    Routine("ranker-eval", "search/ranking", "eng1 eng2 lead1", cloud("aws", "g6.xlarge"), 0.8, 2),
    Routine("ranker-distill", "search/ranking", "eng1", onprem("A100", 8), 5, 0.8),
    Routine("embed-corpus", "search/embeddings", "eng3", cloud("lambda", "gpu_8x_h100_sxm5"), 4, 0.6),
    Routine("notebook", "search/embeddings", "eng1 eng3", cloud("gcp", "g2-standard-4"), 5, 0.6, is_dev=True),
    Routine("pretrain-7b", "language/pretraining", "eng4", onprem("H200", 8, nodes=2), 14, 0.4),
    Routine("ablation", "language/pretraining", "eng4 eng5", cloud("aws", "p5.48xlarge", spot=True), 4, 0.9),
    Routine("sft-chat", "language/post-training", "eng5 lead2", cloud("lambda", "gpu_1x_h100_sxm5"), 3, 1.5),
    Routine("detector-train", "vision/detection", "eng6 eng7", cloud("gcp", "a2-highgpu-4g"), 5, 1),
    Routine("video-encode", "vision/video", "eng7", cloud("aws", "g6.12xlarge", spot=True), 3, 1.3),
    Routine("video-diffusion", "vision/video", "eng6 lead3", onprem("H200", 8), 7, 0.4),
    Routine("asr-finetune", "speech/recognition", "eng8 eng9", onprem("A100", 4), 6, 1),
    Routine("transcribe", "speech/recognition", "eng9", cloud("gcp", "a2-highgpu-1g", spot=True), 2, 1.5),
    Routine("vocoder-trial", "speech/recognition", "eng8", _UNPRICED, 3, 0.15),
    Routine("sky-cmd", "", "eng2 eng5 eng7", cloud("gcp", "a2-highgpu-1g"), 4, 0.25),
]
# Projects cut across teams, and some jobs name none.
PROJECTS = {
    "atlas": "ranker-train ranker-eval ranker-distill embed-corpus",
    "polyglot": "pretrain-7b ablation sft-chat asr-finetune",
    "studio": "video-encode video-diffusion transcribe vocoder-trial",
}
# Hours so far, longest first: in this order `utilisation` hands out idle, busy and hung GPUs.
RUNNING = {
    "embed-corpus": 11.5, "pretrain-7b": 10.2, "ranker-train": 8.7, "detector-train": 7.4,
    "ranker-distill": 6.6, "video-diffusion": 5.9, "transcribe": 5.1, "asr-finetune": 4.3,
    "sft-chat": 3.6, "notebook": 3.2,
}  # fmt: skip
WAITING = {"pretrain-7b": 0.7}


@dataclass(frozen=True)
class SampleAttempt:
    placement: Placement
    start: datetime
    end: datetime | None


@dataclass
class SampleRun:
    routine: Routine
    user: str
    created_at: datetime
    state: State
    attempts: list[SampleAttempt] = field(default_factory=list)
    stop_reason: str = ""


def runs(now: datetime) -> list[SampleRun]:
    """Oldest first. `now` is in the organisation's time zone, where people work by day."""
    ended = [run for run in _past(now) if (run.attempts[-1].end or now) < now]
    return sorted([*ended, *_live(now)], key=lambda run: run.created_at)


def _past(now: datetime) -> Iterator[SampleRun]:
    random = Random(1)
    for age in range(DAYS, -1, -1):
        day = now.replace(hour=0, minute=0, second=0, microsecond=0) - timedelta(days=age)
        pace = (0.25 if day.weekday() >= 5 else 1) * (1.2 - 0.4 * age / DAYS)
        for routine in ROUTINES:
            for _ in range(int(routine.per_weekday * pace + random.random())):
                yield _ended(routine, day + random.triangular(1, 22, 11) * HOUR, random)


def _ended(routine: Routine, created_at: datetime, random: Random) -> SampleRun:
    run = SampleRun(routine, random.choice(routine.users.split()), created_at, State.SUCCEEDED)
    hours, draw = routine.hours * random.lognormvariate(0, 0.4), random.random()
    if routine.is_dev or draw < 0.05:
        run.state, run.stop_reason = State.CANCELLED, StopReason.USER
    elif draw < 0.16:
        run.state, hours = State.FAILED, hours * random.random() ** 2 + 0.02
    elif draw < 0.2 and 3.3 < hours < 6 and not routine.placement.spot:
        run.state, run.stop_reason = State.CANCELLED, StopReason.IDLE
    parts = 1 + sum(random.random() < hours / 20 for _ in range(3)) if routine.placement.spot else 1
    start = created_at + random.uniform(1, 6) * MINUTE
    for part in range(parts):
        end = start + hours / parts * random.uniform(0.8, 1.2) * HOUR
        run.attempts.append(SampleAttempt(_after_recoveries(routine.placement, part), start, end))
        start = end + random.uniform(3, 12) * MINUTE
    return run


def _after_recoveries(placement: Placement, recoveries: int) -> Placement:
    if not recoveries:
        return placement
    zones = ZONES[placement.cloud]
    zone = zones[recoveries % len(zones)]
    return replace(placement, region=zone.region, zone=zone.name)


def _live(now: datetime) -> Iterator[SampleRun]:
    routines = {routine.name: routine for routine in ROUTINES}
    for name, hours in RUNNING.items():
        routine, start = routines[name], now - hours * HOUR
        attempts = [SampleAttempt(routine.placement, start, None)]
        if routine.placement.spot:
            preempted = SampleAttempt(
                _after_recoveries(routine.placement, 1), start - 2 * HOUR, start - 7 * MINUTE
            )
            attempts.insert(0, preempted)
        yield SampleRun(
            routine, routine.users.split()[0], attempts[0].start - 3 * MINUTE, State.RUNNING, attempts
        )
    for name, hours in WAITING.items():
        yield SampleRun(
            routines[name], routines[name].users.split()[0], now - hours * HOUR, State.PROVISIONING
        )
