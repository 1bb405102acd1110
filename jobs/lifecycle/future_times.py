"""The times that would hold up a job after the clock was set back."""

from gpuplatform.core import clock
from jobs.backends import get_backend
from jobs.catalog.models import PriceList
from jobs.lifecycle.holding import RECHECK_AFTER
from jobs.models import Job
from jobs.states import State


def pull_back() -> None:
    clock.pull_back(Job.objects.live(), "observed_at")
    clock.pull_back(Job.objects.filter(state=State.STOPPING), "stop_sent_at")
    clock.pull_back(Job.objects.filter(state=State.QUEUED), "leased_until", longest=RECHECK_AFTER)
    clock.pull_back(PriceList.objects.all(), "tried_at")
    _renew_launch_leases()


def _renew_launch_leases() -> None:
    """Such a launch may still be on its way, so its lease starts again and does not just end."""
    unconfirmed = Job.objects.filter(state__in=[State.LAUNCHING, State.STOPPING], remote_id="")
    for name in unconfirmed.exclude(backend="").values_list("backend", flat=True).distinct():
        lease = get_backend(name).launch_lease
        clock.pull_back(unconfirmed.filter(backend=name), "leased_until", longest=lease, to=lease)
