from django.db import transaction
from django.utils import timezone

from gpuplatform.accounts.audit import audit
from gpuplatform.accounts.models import Organisation, SkyLaunchMode, User


@transaction.atomic
def change_mode(mode: str, by: User | None) -> str:
    """Returns the mode that it was."""
    Organisation.current()
    organisation = Organisation.objects.select_for_update().get()
    was = organisation.sky_launch_mode
    if mode != was:
        organisation.sky_launch_mode = mode
        if was == SkyLaunchMode.WARN:
            organisation.warn_ended_at = timezone.now()
        organisation.save(update_fields=["sky_launch_mode", "warn_ended_at"])
        audit(by, "sky_launch.mode", mode, was=was)
    return was
