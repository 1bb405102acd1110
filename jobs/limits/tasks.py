from django.utils import timezone

from gpuplatform.core.loops import loop
from jobs.limits import enforcement


@loop
def enforce_limits() -> None:
    enforcement.enforce(timezone.now())
