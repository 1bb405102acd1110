"""The sample runs as jobs, with their attempts, timelines and output."""

from collections.abc import Callable, Iterator
from functools import cache

import yaml
from django.utils import timezone

from gpuplatform.accounts.models import CostOwner, Organisation, User
from gpuplatform.core.money import plain
from gpuplatform.demo import schedule
from gpuplatform.demo.utilisation import BEGAN_RUNNING
from jobs import status_text
from jobs.catalog.placement import Offer, Placement
from jobs.catalog.rates import offer_at
from jobs.logs.tracking import with_runs_in
from jobs.models import Attempt, Job, JobEvent, Kind, Log, LogChunk, Origin
from jobs.spec.model import COST_OWNER_LABEL
from jobs.states import State, StopReason

Offers = Callable[[Placement], Offer]


def add_jobs() -> None:
    add_runs(schedule.runs(timezone.now().astimezone(Organisation.current().zone)))


def add_runs(runs: list[schedule.SampleRun]) -> list[Job]:
    users = User.objects.in_bulk(field_name="username")
    owners = CostOwner.objects.in_bulk(field_name="name")
    offers = cache(offer_at)
    jobs = Job.objects.bulk_create(
        _job(run, users[run.user], owners.get(run.routine.cost_owner), offers(run.routine.placement))
        for run in runs
    )
    attempts = {job: list(_attempts(job, run, offers)) for job, run in zip(jobs, runs, strict=True)}
    Attempt.objects.bulk_create(attempt for own in attempts.values() for attempt in own)
    JobEvent.objects.bulk_create(event for job, own in attempts.items() for event in _events(job, own))
    output = [LogChunk(job=job, start=0, text=_output(job)) for job in jobs if job.started_at]
    LogChunk.objects.bulk_create(output)
    Log.objects.bulk_create(map(_log, output))
    return jobs


def _log(chunk: LogChunk) -> Log:
    length = len(chunk.text)
    return Log(job=chunk.job, length=length, complete=True, tracked_runs=with_runs_in(chunk.text, [], length))


def _job(run: schedule.SampleRun, user: User, owner: CostOwner | None, offer: Offer) -> Job:
    routine = run.routine
    ended_at = run.attempts[-1].end if run.attempts else None
    is_cluster = routine.is_dev or not owner
    return Job(
        name=routine.name if is_cluster else f"{routine.name}-{run.created_at:%m%d-%H%M}",
        kind=Kind.CLUSTER if is_cluster else Kind.MANAGED,
        origin=Origin.SAMPLE,
        user=user,
        username=user.username,
        cost_owner=owner,
        team_id=owner.team_id if owner else None,
        spec_text=_spec(routine, offer) if owner else "",
        labels=routine.labels,
        is_dev=routine.is_dev,
        site=offer.site,
        accelerator=routine.placement.accelerator,
        gpus=routine.placement.gpus,
        quoted_usd_per_hour=offer.usd_per_hour,
        state=run.state,
        exit_code={State.SUCCEEDED: 0, State.FAILED: 1}.get(run.state),
        created_at=run.created_at,
        started_at=run.attempts[0].start if run.attempts else None,
        ended_at=ended_at,
        stop_reason=run.stop_reason,
        stop_requested_at=ended_at if run.stop_reason else None,
        stop_requested_by=user if run.stop_reason == StopReason.USER else None,
    )


def _spec(routine: schedule.Routine, offer: Offer) -> str:
    placement = routine.placement
    labels = {COST_OWNER_LABEL: routine.cost_owner, **routine.labels}
    resources: dict[str, object] = {
        "cloud": offer.site,
        "accelerators": f"{placement.accelerator}:{plain(placement.gpus_per_node)}",
    }
    spec: dict[str, object] = {"name": routine.name, "labels": labels, "resources": resources}
    if placement.nodes > 1:
        spec["num_nodes"] = placement.nodes
    if placement.spot:
        resources["use_spot"] = True
    if not routine.is_dev:
        spec["run"] = f"python main.py --config configs/{routine.name}.yaml"
    return yaml.safe_dump(spec, sort_keys=False)


def _attempts(job: Job, run: schedule.SampleRun, offers: Offers) -> Iterator[Attempt]:
    for number, attempt in enumerate(run.attempts, 1):
        placement, offer = attempt.placement, offers(attempt.placement)
        yield Attempt(
            job=job,
            number=number,
            labels=job.labels,
            key="" if attempt.end else BEGAN_RUNNING,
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
            list_usd_per_hour=offer.list_usd_per_hour,
            started_at=attempt.start,
            ended_at=attempt.end,
            # As when SkyPilot had forgotten the moment of a preemption before it was asked.
            estimated=number < len(run.attempts) and run.created_at.minute % 5 == 0,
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
    if job.kind == Kind.MANAGED:
        lines.append(f"wandb: View run at https://wandb.example.com/sample/training/runs/s{job.pk:07}")
    lines += [f"step {step * 500:>5}  loss {0.4 + 2.6 / step**0.6:.4f}" for step in range(1, 13)]
    if job.state == State.FAILED:
        lines.append("torch.OutOfMemoryError: CUDA out of memory.")
    return "".join(f"{line}\n" for line in lines)
