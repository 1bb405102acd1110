"""The Kubernetes claims behind SkyPilot's volumes, which a `sky` task could name in its `pod_config`."""

import re
from collections.abc import Collection

from gpuplatform.accounts.models import Team
from gpuplatform.core.problems import Problem, Refusal
from jobs.backends.cloud_names import shortened
from jobs.volumes.models import Volume

# SkyPilot adds its user's id and a random end to the volume's name, and first shortens a long one.
_MADE = re.compile(r"(?P<stem>.+?)(?P<user>-sa-[0-9a-f]{16}|-[0-9a-f]{8})-[0-9a-f]{6}")
_MOST_CHARACTERS = 42  # of the name and the user's id


def is_claim_of(claim: str, volume: str) -> bool:
    """A volume that was made with `use_existing` has its claim's name."""
    made = _MADE.fullmatch(claim)
    if claim == volume or not made:
        return claim == volume
    return made["stem"] == shortened(volume, _MOST_CHARACTERS - len(made["user"]))


def refuse_other_teams_claims(claims: Collection[str], team: Team) -> None:
    if not claims:
        return
    for volume in Volume.objects.exclude(teams=team).values_list("name", flat=True):
        for claim in claims:
            if is_claim_of(claim, volume):
                message = (
                    f"The claim {claim} in pod_config is volume {volume}, which has not been given to "
                    f"team {team}. Remove it, and name your team's volumes under volumes."
                )
                raise Refusal(Problem("volume_not_given", message, "config.kubernetes.pod_config"))
