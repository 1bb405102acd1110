from functools import cache
from urllib.parse import urlsplit

from django.conf import settings
from django.utils.module_loading import import_string

from gpuplatform.settings.variables import is_loopback
from jobs.backends.base import Backend
from jobs.catalog.placement import LOCAL, Placement

SKYPILOT = "skypilot"


def backend_name(placement: Placement) -> str:
    return LOCAL if placement.cloud == LOCAL else SKYPILOT


def local_runner_allowed() -> bool:
    """Its jobs share the network and can read most files, so it serves only people on this machine."""
    if settings.SKYPILOT_API_SERVER_ENDPOINT or settings.PRODUCTION:
        return False
    # With a public address, a proxy brings others to loopback.
    return is_loopback(settings.LISTEN_HOST) and is_loopback(urlsplit(settings.PUBLIC_URL).hostname or "")


def local_runner_banner(user: object) -> str | None:
    if not local_runner_allowed():
        return None
    if settings.BUBBLEWRAP:
        return "The local runner is on: jobs run on this machine, with no GPU."
    return "The local runner is on, for admins only: jobs run on this machine, with no GPU and no sandbox."


@cache
def _instance(path: str) -> Backend:
    backend: Backend = import_string(path)()
    return backend


def get_backend(name: str) -> Backend:
    """For workers only: the web process must not pay for importing SkyPilot."""
    return _instance(settings.JOB_BACKENDS[name])
