from django.utils import timezone

from gpuplatform.core.loops import loop
from jobs.secrets import uses


@loop
def forget_values() -> None:
    uses.forget_values(timezone.now())
