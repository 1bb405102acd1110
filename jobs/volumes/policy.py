from dataclasses import replace

from gpuplatform.accounts.models import Team
from jobs.catalog.placement import KUBERNETES
from jobs.policy.base import Outcome, Plan, Policy, Submission, changed, passed, refused
from jobs.volumes.models import Volume

CLOUDS_WITH_VOLUMES = (KUBERNETES, "runpod")
ASK = "An admin gives volumes to teams under Datasets, Volumes."


class VolumesPolicy(Policy):
    """A job mounts only its team's volumes, and runs where they are.

    With `sky`, engineers also make volumes of their own, so there one that nobody has registered passes.
    """

    name = "volumes"

    def apply(self, plan: Plan, submission: Submission) -> Outcome | None:
        if not plan.spec.volumes or plan.cost_owner is None:
            return None
        team = plan.cost_owner.team
        paths = {mount.name: path for path, mount in plan.spec.volumes.items()}
        registered = {volume.name: volume for volume in Volume.objects.filter(name__in=paths)}
        given = list(Volume.objects.filter(teams=team).values_list("name", flat=True))
        warnings = []
        for name, path in paths.items():
            # SkyPilot fills in variables once more after us, which could spell any name.
            if submission.from_sky and name not in registered and "$" not in name:
                warnings.append(f"Volume {name} belongs to no team, so anyone can mount it with sky. {ASK}")
            elif name not in given:
                return refused(_not_given(name, team, given), f"volumes.{path}", "volume_not_given")
        if not registered:
            return passed("It runs where its volumes are.", *warnings)
        return _kept_with(list(registered.values()), plan, warnings) if plan.options else None


def _not_given(name: str, team: Team, given: list[str]) -> str:
    return f"Volume {name} has not been given to team {team}, which has {', '.join(given) or 'none'}. {ASK}"


def _kept_with(volumes: list[Volume], plan: Plan, warnings: list[str]) -> Outcome:
    """SkyPilot refuses the whole task if even one fallback lies elsewhere."""
    where = " and ".join(f"volume {volume} is on {volume.site}" for volume in volumes)
    where = where[0].upper() + where[1:]
    if len({volume.site for volume in volumes}) > 1:
        return refused(f"{where}, and a job runs at one site. Keep one site's volumes.", "volumes")
    options = tuple(option for option in plan.options if option.offer.site == volumes[0].site)
    if not options:
        return refused(f"{where}, where this job cannot run. Change its cloud or resources.", "volumes")
    if options[0].offer.placement.cloud not in CLOUDS_WITH_VOLUMES:
        warnings.append(f"{where}, but SkyPilot makes volumes only on Kubernetes and RunPod. Ask an admin.")
    return changed(replace(plan, options=options), f"{where}, so the job runs there.", *warnings)
