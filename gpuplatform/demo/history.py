"""The sample runs as jobs, with their attempts, timelines and output."""

from collections.abc import Callable, Iterator
from functools import cache

from django.utils import timezone

from gpuplatform.accounts.models import CostOwner, Organisation, User
from gpuplatform.core.money import plain
from gpuplatform.demo import work
from gpuplatform.demo.utilisation import BEGAN_RUNNING
from jobs import status_text
from jobs.catalog.placement import Offer, Placement
from jobs.catalog.rates import offer_at
from jobs.models import Attempt, Job, JobEvent, Kind, Log, LogChunk, Origin
from jobs.spec.model import COST_OWNER_LABEL
from jobs.states import State, StopReason

Offers = Callable[[Placement], Offer]


def add_jobs() -> None:
    runs = work.runs(timezone.now().astimezone(Organisation.current().zone))
    users, owners = User.objects.in_bulk(field_name="username"), CostOwner.objects.in_bulk(field_name="name")
    offers = cache(offer_at)
    jobs = Job.objects.bulk_create(
        _job(run, users[run.user], owners.get(run.habit.cost_owner), offers(run.habit.placement))
        for run in runs
    )
    attempts = {job: list(_attempts(job, run, offers)) for job, run in zip(jobs, runs, strict=True)}
    Attempt.objects.bulk_create(attempt for own in attempts.values() for attempt in own)
    JobEvent.objects.bulk_create(event for job, own in attempts.items() for event in _events(job, own))
    output = [LogChunk(job=job, start=0, text=_output(job)) for job in jobs if job.started_at]
    LogChunk.objects.bulk_create(output)
    Log.objects.bulk_create(Log(job=chunk.job, length=len(chunk.text), complete=True) for chunk in output)


def _job(run: work.Run, user: User, owner: CostOwner | None, offer: Offer) -> Job:
    habit = run.habit
    ended_at = run.stretches[-1].end if run.stretches else None
    return Job(
        name=habit.name if habit.is_dev or not owner else f"{habit.name}-{run.created_at:%m%d-%H%M}",
        kind=Kind.CLUSTER if habit.is_dev or not owner else Kind.MANAGED,
        origin=Origin.SAMPLE,
        user=user,
        username=user.username,
        cost_owner=owner,
        team_id=owner.team_id if owner else None,
        spec_text=_spec(habit, offer) if owner else "",
        is_dev=habit.is_dev,
        site=offer.site,
        accelerator=habit.placement.accelerator,
        gpus=habit.placement.gpus,
        quoted_usd_per_hour=offer.usd_per_hour,
        state=run.state,
        exit_code={State.SUCCEEDED: 0, State.FAILED: 1}.get(run.state),
        created_at=run.created_at,
        started_at=run.stretches[0].start if run.stretches else None,
        ended_at=ended_at,
        stop_reason=run.stop_reason,
        stop_requested_at=ended_at if run.stop_reason else None,
        stop_requested_by=user if run.stop_reason == StopReason.USER else None,
    )


def _spec(habit: work.Habit, offer: Offer) -> str:
    placement = habit.placement
    lines = [
        f"name: {habit.name}",
        "labels:",
        f"  {COST_OWNER_LABEL}: {habit.cost_owner}",
        '  dev: "true"' * habit.is_dev,
        f"num_nodes: {placement.nodes}" * (placement.nodes > 1),
        "resources:",
        f"  cloud: {offer.site}",
        f"  accelerators: {placement.accelerator}:{plain(placement.gpus_per_node)}",
        "  use_spot: true" * placement.spot,
        f"run: python main.py --config configs/{habit.name}.yaml" * (not habit.is_dev),
    ]
    return "".join(f"{line}\n" for line in lines if line)


def _attempts(job: Job, run: work.Run, offers: Offers) -> Iterator[Attempt]:
    for number, stretch in enumerate(run.stretches, 1):
        placement, offer = stretch.placement, offers(stretch.placement)
        yield Attempt(
            job=job,
            number=number,
            key="" if stretch.end else BEGAN_RUNNING,
            provider=offer.provider,
            cluster=offer.cluster,
            region=placement.region,
            zone=placement.zone,
            instance_type=placement.instance_type,
            nodes=placement.nodes,
            accelerator=placement.accelerator,
            spot=placement.spot,
            gpus=placement.gpus,
            usd_per_hour=offer.usd_per_hour,
            on_demand_usd_per_hour=offer.on_demand_usd_per_hour,
            started_at=stretch.start,
            ended_at=stretch.end,
            # As when SkyPilot had forgotten the moment of a preemption before it was asked.
            estimated=number < len(run.stretches) and run.created_at.minute % 5 == 0,
        )


def _events(job: Job, attempts: list[Attempt]) -> Iterator[JobEvent]:
    yield JobEvent(job=job, at=job.created_at, state=State.QUEUED, message=f"Submitted by {job.username}.")
    for attempt in attempts:
        got = f"Attempt {attempt.number} got {status_text.describe_machines(attempt)}."
        yield JobEvent(job=job, at=attempt.started_at, state=State.RUNNING, message=got)
        if attempt.ended_at and attempt is not attempts[-1]:
            lost = "It lost its spot machines."
            yield JobEvent(job=job, at=attempt.ended_at, state=State.RECOVERING, message=lost)
    if job.ended_at:
        yield JobEvent(job=job, at=job.ended_at, state=job.state, message=status_text.describe(job))


def _output(job: Job) -> str:
    lines = ["This output is generated: a sample job never ran."]
    lines += [f"step {step * 500:>5}  loss {0.4 + 2.6 / step**0.6:.4f}" for step in range(1, 13)]
    if job.state == State.FAILED:
        lines.append("torch.OutOfMemoryError: CUDA out of memory.")
    return "".join(f"{line}\n" for line in lines)
