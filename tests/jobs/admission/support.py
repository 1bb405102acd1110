from jobs.admission import approval, caps, restarts
from jobs.limits.models import Limits
from jobs.submit import submit
from tests.support.fake_backend import spec_text, work


def limit(team=None, user=None, **values):
    Limits.objects.update_or_create(team=team, user=user, defaults=values)


def spec(gpus, priority="", **more):
    """At $3 a GPU-hour on the local runner."""
    ranked = f", priority_class: {priority}" if priority else ""
    return spec_text(resources=f"{{accelerators: 'H100:{gpus}'{ranked}}}", **more)


def ask(user, gpus, **more):
    job = submit(spec(gpus, **more), user)
    settle(job)
    return job


def settle(*jobs):
    """A round of every loop that has a say."""
    work()
    approval.release_unneeded()
    caps.move_line()
    restarts.enforce_caps()
    work(*jobs)
