from functools import cache
from ipaddress import ip_address

from django.conf import settings
from django.utils.module_loading import import_string

from jobs.backends.base import Backend
from jobs.catalog.placement import LOCAL, Placement

SKYPILOT = "skypilot"


def backend_name(placement: Placement) -> str:
    return LOCAL if placement.cloud == LOCAL else SKYPILOT


def local_runner_allowed() -> bool:
    """It is no sandbox, so it serves only people who are on this machine already."""
    if settings.SKYPILOT_API_SERVER_ENDPOINT:
        return False
    try:
        return ip_address(settings.LISTEN_HOST).is_loopback
    except ValueError:
        return bool(settings.LISTEN_HOST == "localhost")


def local_runner_banner(user: object) -> str | None:
    if not local_runner_allowed():
        return None
    return "The local runner is on: jobs run on this machine, with no GPU and no sandbox."


@cache
def _instance(path: str) -> Backend:
    backend: Backend = import_string(path)()
    return backend


def get_backend(name: str) -> Backend:
    """For workers only: the web process must not pay for importing SkyPilot."""
    return _instance(settings.JOB_BACKENDS[name])
