from jobs.states import State
from jobs.sweeps.actions import submit_sweep
from tests.support.fake_backend import spec_text, work

SIX = "{LR: [1e-4, 0.10, no], SEED: [1, 2]}"


def sweep_text(matrix=SIX, more="", **spec):
    """Each job costs $3 an hour on the local runner."""
    return spec_text(more=f"matrix: {matrix}\n{more}", **spec)


def of_size(points):
    return f"{{N: {list(range(points))}}}"


def jobs_of(sweep):
    return list(sweep.jobs.order_by("pk"))


def started(user, backend, at=None, **spec):
    sweep = submit_sweep(sweep_text(**spec), user)
    work()
    for job in sweep.jobs.all():
        backend.of(job).start(at)
    work()
    return sweep


def end(backend, jobs, state=State.SUCCEEDED):
    for job in jobs:
        backend.of(job).end(state, exit_code=int(state == State.FAILED))
    work()
