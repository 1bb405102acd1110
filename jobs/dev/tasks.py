from django.utils import timezone

from gpuplatform.core.loops import loop
from jobs.dev import lifetime


@loop
def enforce_lifetimes() -> None:
    lifetime.enforce(timezone.now())
