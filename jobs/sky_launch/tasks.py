from datetime import timedelta

from django.conf import settings
from django.utils.module_loading import import_string

from gpuplatform.accounts.models import Organisation
from gpuplatform.core import clock
from gpuplatform.core.loops import loop
from jobs.sky_launch import readiness
from jobs.sky_launch.models import ServerSetup

PROBE_EVERY = timedelta(minutes=1)


@loop
def probe_server() -> None:
    """A new mode is sent at once: the server must know it before an outage of ours begins."""
    if not settings.SKYPILOT_API_SERVER_ENDPOINT:
        return
    setup, mode = ServerSetup.current(), Organisation.current().sky_launch_mode
    if setup.sent_mode != mode or not clock.is_fresh(setup.probed_at, PROBE_EVERY):
        readiness.forget_old()
        import_string("jobs.sky_launch.probe.refresh")()
