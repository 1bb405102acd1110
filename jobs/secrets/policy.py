from collections.abc import Sequence
from difflib import get_close_matches

from jobs.policy.base import Outcome, Plan, Policy, Submission, passed, refused
from jobs.secrets.models import MAX_NAME
from jobs.secrets.resolving import resolve, usable_names

MAX_NAMED = 10


class SecretsPolicy(Policy):
    """Each name with no value must have a stored secret.

    It reads no value. Those join the plan at the launch, so no preview, policy or message can give one away.
    """

    name = "secrets"

    def apply(self, plan: Plan, submission: Submission) -> Outcome | None:
        spec = plan.spec
        # SkyPilot gives a policy's reply to the client, and may take the client's word for who it is.
        if submission.from_sky or plan.cost_owner is None:
            return None
        team = plan.cost_owner.team
        empty = [name for name, value in {**spec.envs, **spec.secrets}.items() if not value]
        found = resolve([*spec.stored, *empty], submission.user.pk, team.pk)
        if missing := [name for name in spec.stored if name not in found]:
            those = "that name" if len(missing) == 1 else "those names"
            message = (
                f"No value for {_listed(missing)}: neither {submission.user.username} nor team {team} has a "
                f'secret of {those}. Store one on the Secrets page, enter a value, or write "" for none.'
            )
            if meant := _misspelt(missing[0], usable_names(submission.user.pk, [team.pk])):
                message += f" Did you mean {meant}?"
            # Temporary, as people replace a secret by deleting it and adding it again.
            return refused(message, spec.stored[missing[0]], "secret_missing", temporary=True)
        sources = [f"{name} takes the stored secret of {found[name].owner}." for name in spec.stored]
        unused = [name for name in empty if name in found]
        warnings = [f'{name} stays empty. Remove its "" to take the stored secret.' for name in unused]
        if not sources and not warnings:
            return None
        return passed(" ".join(sources) or "It takes no stored secret.", *warnings)


def _misspelt(name: str, stored: Sequence[str]) -> str | None:
    """Only a very near name: many end in _API_KEY, and one service must not be sent another's key."""
    by_upper = {each.upper(): each for each in stored}
    near = get_close_matches(name[:MAX_NAME].upper(), by_upper, n=1, cutoff=0.85)
    return by_upper[near[0]] if near else None


def _listed(names: Sequence[str]) -> str:
    more = f" and {len(names) - MAX_NAMED} more" if len(names) > MAX_NAMED else ""
    return ", ".join(names[:MAX_NAMED]) + more
