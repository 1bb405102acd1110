from functools import cache

from django.conf import settings
from django.utils.module_loading import import_string

from jobs.backends.base import Backend


@cache
def _instance(path: str) -> Backend:
    backend: Backend = import_string(path)()
    return backend


def get_backend(name: str) -> Backend:
    """For workers only: the web process must not pay for importing SkyPilot."""
    return _instance(settings.JOB_BACKENDS[name])
