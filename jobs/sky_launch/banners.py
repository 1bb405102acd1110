"""What goes unbilled or ungoverned, for those who answer for it."""

from django.conf import settings

from gpuplatform.accounts.access import is_admin, sees_all_costs
from gpuplatform.accounts.models import Organisation, SkyLaunchMode, User
from jobs.sky_launch.models import ServerSetup, SetupFault


def setup_faults(user: User) -> str | None:
    if not (settings.SKYPILOT_API_SERVER_ENDPOINT and sees_all_costs(user)):
        return None
    effects = " ".join(SetupFault(fault).label for fault in ServerSetup.current().faults)
    advice = "Organisation → Health says how to fix it." if is_admin(user) else "Tell an admin."
    return f"SkyPilot's setup is incomplete. {effects} {advice}" if effects else None


def warn_mode(user: User) -> str | None:
    if is_admin(user) and Organisation.objects.filter(sky_launch_mode=SkyLaunchMode.WARN).exists():
        return "Warn mode is on: a sky launch that the policies would refuse runs ungoverned."
    return None
