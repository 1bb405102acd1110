"""Which stored secret a name in a spec stands for."""

from collections.abc import Collection, Iterable

from django.db.models import F, Q

from jobs.secrets.models import Secret


def resolve(names: Collection[str], user_id: int | None, team_id: int | None) -> dict[str, Secret]:
    """The submitter's, else the team's. The caller has checked that the submitter is in that team."""
    owners = Q(user=user_id, team=None) | Q(user=None, team=team_id)
    found = Secret.objects.filter(owners, name__in=names).exclude(value="")
    own_last = found.order_by(F("user").asc(nulls_first=True))
    return {secret.name: secret for secret in own_last.select_related("team", "user").defer("value")}


def usable_names(user_id: int, team_ids: Iterable[int]) -> list[str]:
    found = Secret.objects.filter(Q(user=user_id) | Q(team__in=team_ids)).exclude(value="")
    return list(found.order_by("name").values_list("name", flat=True).distinct())
