from django.utils import timezone

from gpuplatform.core.loops import loop
from jobs.secrets import changes, uses


@loop
def forget_values() -> None:
    changes.delete_those_of_deactivated_users()
    uses.forget_values(timezone.now())
