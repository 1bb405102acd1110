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
    region, zone, _ = ZONES[name][0]
    _, gpu, gpus, *_ = next(machine for machine in MACHINES[name] if machine[0] == instance_type)
    return Placement(name, region, zone, instance_type, 1, gpu, Decimal(gpus), spot)


def onprem(gpu: str, gpus: int, nodes: int = 1) -> Placement:
    return Placement(KUBERNETES, "sample", nodes=nodes, accelerator=gpu, gpus_per_node=Decimal(gpus))


@dataclass(frozen=True)
class Habit:
    name: str
    cost_owner: str  # empty: started with no label
    users: str
    placement: Placement
    hours: float  # of a usual run
    per_weekday: float
    is_dev: bool = False


_UNPRICED = Placement("runpod", "US", accelerator="L40S", gpus_per_node=Decimal(2))
HABITS = [
    Habit("ranker-train", "search/ranking", "eng1 eng2", cloud("aws", "p4d.24xlarge", spot=True), 6, 1.2),
    Habit("ranker-eval", "search/ranking", "eng1 eng2 lead1", cloud("aws", "g6.xlarge"), 0.8, 2),
    Habit("ranker-distill", "search/ranking", "eng1", onprem("A100", 8), 5, 0.8),
    Habit("embed-corpus", "search/embeddings", "eng3", cloud("lambda", "gpu_8x_h100_sxm5"), 4, 0.6),
    Habit("notebook", "search/embeddings", "eng1 eng3", cloud("gcp", "g2-standard-4"), 5, 0.6, is_dev=True),
    Habit("pretrain-7b", "language/pretraining", "eng4", onprem("H200", 8, nodes=2), 14, 0.4),
    Habit("ablation", "language/pretraining", "eng4 eng5", cloud("aws", "p5.48xlarge", spot=True), 4, 0.9),
    Habit("sft-chat", "language/post-training", "eng5 lead2", cloud("lambda", "gpu_1x_h100_sxm5"), 3, 1.5),
    Habit("detector-train", "vision/detection", "eng6 eng7", cloud("gcp", "a2-highgpu-4g"), 5, 1),
    Habit("video-encode", "vision/video", "eng7", cloud("aws", "g6.12xlarge", spot=True), 3, 1.3),
    Habit("video-diffusion", "vision/video", "eng6 lead3", onprem("H200", 8), 7, 0.4),
    Habit("asr-finetune", "speech/recognition", "eng8 eng9", onprem("A100", 4), 6, 1),
    Habit("transcribe", "speech/recognition", "eng9", cloud("gcp", "a2-highgpu-1g", spot=True), 2, 1.5),
    Habit("vocoder-trial", "speech/recognition", "eng8", _UNPRICED, 3, 0.15),
    Habit("sky-cmd", "", "eng2 eng5 eng7", cloud("gcp", "a2-highgpu-1g"), 4, 0.25),
]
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
class Run:
    habit: Habit
    user: str
    created_at: datetime
    state: State
    stretches: list[SampleAttempt] = field(default_factory=list)
    stop_reason: str = ""


def runs(now: datetime) -> list[Run]:
    """Oldest first. `now` is in the organisation's time zone, where people work by day."""
    ended = [run for run in _past(now) if (end := run.stretches[-1].end) and end < now]
    return sorted([*ended, *_live(now)], key=lambda run: run.created_at)


def _past(now: datetime) -> Iterator[Run]:
    random = Random(1)
    for age in range(DAYS, -1, -1):
        day = now.replace(hour=0, minute=0, second=0, microsecond=0) - timedelta(days=age)
        pace = (0.25 if day.weekday() >= 5 else 1) * (1.2 - 0.4 * age / DAYS)
        for habit in HABITS:
            for _ in range(int(habit.per_weekday * pace + random.random())):
                yield _ended(habit, day + random.triangular(1, 22, 11) * HOUR, random)


def _ended(habit: Habit, created_at: datetime, random: Random) -> Run:
    run = Run(habit, random.choice(habit.users.split()), created_at, State.SUCCEEDED)
    hours, luck = habit.hours * random.lognormvariate(0, 0.4), random.random()
    if habit.is_dev or luck < 0.05:
        run.state, run.stop_reason = State.CANCELLED, StopReason.USER
    elif luck < 0.16:
        run.state, hours = State.FAILED, hours * random.random() ** 2 + 0.02
    elif luck < 0.2 and 3.3 < hours < 6 and not habit.placement.spot:
        run.state, run.stop_reason = State.CANCELLED, StopReason.IDLE
    parts = 1 + sum(random.random() < hours / 20 for _ in range(3)) if habit.placement.spot else 1
    start = created_at + random.uniform(1, 6) * MINUTE
    for part in range(parts):
        end = start + hours / parts * random.uniform(0.8, 1.2) * HOUR
        run.stretches.append(SampleAttempt(_elsewhere(habit.placement, part), start, end))
        start = end + random.uniform(3, 12) * MINUTE
    return run


def _elsewhere(placement: Placement, recoveries: int) -> Placement:
    if not recoveries:
        return placement
    zones = ZONES[placement.cloud]
    region, zone, _ = zones[recoveries % len(zones)]
    return replace(placement, region=region, zone=zone)


def _live(now: datetime) -> Iterator[Run]:
    habits = {habit.name: habit for habit in HABITS}
    for name, hours in RUNNING.items():
        habit, start = habits[name], now - hours * HOUR
        stretches = [SampleAttempt(habit.placement, start, None)]
        if habit.placement.spot:
            preempted = SampleAttempt(_elsewhere(habit.placement, 1), start - 2 * HOUR, start - 7 * MINUTE)
            stretches.insert(0, preempted)
        yield Run(habit, habit.users.split()[0], stretches[0].start - 3 * MINUTE, State.RUNNING, stretches)
    for name, hours in WAITING.items():
        yield Run(habits[name], habits[name].users.split()[0], now - hours * HOUR, State.PROVISIONING)
