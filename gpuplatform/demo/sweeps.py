"""A sample sweep that ended yesterday. Its highest learning rate failed."""

from datetime import timedelta

import yaml
from django.utils import timezone

from gpuplatform.demo import schedule
from gpuplatform.demo.history import add_runs
from jobs.states import State
from jobs.sweeps.models import Sweep
from jobs.sweeps.points import read_points

NAME = "ranker-lr-search"
MATRIX = "matrix:\n  LR: [1e-4, 3e-4, 1e-3]\n  SEED: [1, 2]\n"
MINUTES = (96, 101, 94, 99, 12, 17)
SUCCEEDED = 4


def add_sweep() -> None:
    routine = next(routine for routine in schedule.ROUTINES if routine.name == "ranker-eval")
    submitted_at = timezone.now() - timedelta(hours=20)
    start = submitted_at + timedelta(minutes=3)
    runs = []
    for index, minutes in enumerate(MINUTES):
        attempt = schedule.SampleAttempt(routine.placement, start, start + timedelta(minutes=minutes))
        state = State.SUCCEEDED if index < SUCCEEDED else State.FAILED
        runs.append(schedule.SampleRun(routine, "eng2", submitted_at, state, [attempt]))
    jobs = add_runs(runs)
    spec = yaml.safe_load(jobs[0].spec_text) | {"name": NAME, "run": "python main.py --lr $LR --seed $SEED"}
    text = yaml.safe_dump(spec, sort_keys=False) + MATRIX
    sweep = Sweep.objects.create(
        name=NAME, user_id=jobs[0].user_id or 0, spec_text=text, created_at=submitted_at, is_announced=True
    )
    for job, point in zip(jobs, read_points(text), strict=True):
        job.name, job.spec_text = f"{NAME}-{point.number}", point.text
        job.sweep, job.point = sweep, point.number
        job.save()
