"""Whether a job would get a cluster's GPUs now, after the jobs that go before it."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from math import ceil

from jobs.backends.nodes import Node
from jobs.capacity import line
from jobs.capacity.pools import Pool, pool_for
from jobs.models import Job
from jobs.policy.base import Option


@dataclass
class Room:
    pool: Pool
    free: list[int]  # on each of the pool's counted nodes
    allowance: int | None
    promised: int = 0  # to the jobs that go first

    def take(self, gpus: int) -> None:
        self.promised += gpus
        if self.allowance is not None:
            self.allowance -= gpus
        self.occupy(gpus)

    def occupy(self, gpus: int) -> None:
        """From the fullest node that holds them, or else from the emptiest ones."""
        while gpus and any(self.free):
            chosen = min((free for free in self.free if free >= gpus), default=max(self.free))
            self.free[self.free.index(chosen)] = max(0, chosen - gpus)
            gpus = max(0, gpus - chosen)

    def exceeds_allowance(self, option: Option) -> bool:
        return self.allowance is not None and option.offer.placement.gpus > self.allowance

    def fits(self, option: Option) -> bool | None:
        """None where that is not known."""
        if self.pool.free is None:
            return None
        if self.exceeds_allowance(option):
            return False
        # SkyPilot gives each of a job's nodes a machine of its own.
        hosts = sum(
            _hosts(node, free, option) for node, free in zip(self.pool.counted, self.free, strict=True)
        )
        if hosts >= option.offer.placement.nodes:
            return True
        return None if self.pool.unreported else False

    def how_many(self, option: Option, most: int) -> int:
        rest = replace(self, free=list(self.free))
        for count in range(most):
            if not rest.fits(option):
                return count
            rest.take(ceil(option.offer.placement.gpus))
        return most


def _hosts(node: Node, free: int, option: Option) -> bool:
    wanted = [(node.free_cpus, option.request.cpus), (node.free_memory_gb, option.request.memory_gb)]
    is_short = any(
        left is not None and (not left or (amount and amount.value > left)) for left, amount in wanted
    )
    return free >= option.offer.placement.gpus_per_node and not is_short


# By cluster and GPU type.
_batch: ContextVar[dict[tuple[str, str], Room | None]] = ContextVar("batch")


@contextmanager
def placing_together() -> Iterator[None]:
    """Each job that passes the policies in here takes its GPUs from the later ones, saved or not."""
    token = _batch.set({})
    try:
        yield
    finally:
        _batch.reset(token)


def count_in_batch(option: Option, priority: str) -> None:
    if _batch.get(None) is not None and (room := room_for(option, priority)):
        room.take(ceil(option.offer.placement.gpus))


def room_for(option: Option, priority: str, job: Job | None = None) -> Room | None:
    """None off a cluster, and without GPUs. `job` is the one that asks, if it is saved."""
    cluster, accelerator = option.offer.cluster, option.offer.placement.accelerator
    if not (cluster and accelerator):
        return None
    rooms, key = _batch.get({}), (cluster, accelerator.upper())
    if key not in rooms:
        pool = pool_for(cluster, accelerator)
        rooms[key] = _room_in(pool, priority, job) if pool else None
    return rooms[key]


def _room_in(pool: Pool, priority: str, job: Job | None) -> Room:
    free = [node.free or 0 for node in pool.counted]
    if not any(free):
        return Room(pool, free, None)
    arriving = ceil(sum(each.gpus for each in pool.arriving))
    allowance = None if pool.allowance is None else pool.allowance - pool.held_by_jobs - arriving
    room = Room(pool, free, allowance)
    room.occupy(pool.started_since)
    ahead = line.ahead_of(pool.line, priority, job).exclude(pk__in=[each.pk for each in pool.arriving])
    total = pool.total or 0  # What asks for more will never take any.
    # Each takes at least one GPU, so the rest of a long line changes nothing.
    ours = ahead.filter(gpus__lte=total).values_list("gpus", flat=True)[: sum(free)]
    for gpus in [*map(ceil, ours), *(each.gpus for each in pool.other_workloads if each.gpus <= total)]:
        room.take(gpus)
    return room
