from django.conf import settings

from gpuplatform.accounts.models import User
from gpuplatform.core.problems import Problem, Refusal


def find_user(sky_name: str) -> User | None:
    """The one user whose username, or else whose email, is this name of SkyPilot's."""
    for column in ("username", "email"):
        found = list(User.objects.filter(**{f"{column}__iexact": sky_name})[:2])
        if sky_name and len(found) == 1:
            return found[0]
    return None


def submitter(sky_name: str) -> User:
    user = find_user(sky_name)
    if user and user.is_active:
        return user
    message = (
        f"SkyPilot knows you as '{sky_name[:150]}', which is no active user of gpuplatform. To join, ask an "
        f"admin to add you to your team at {settings.PUBLIC_URL}, with that name as your username or email."
    )
    raise Refusal(Problem("unknown_user", message))
