"""The organisation file's `clusters.commitment` and `teams.gl_codes`."""

from typing import Any

from rest_framework import serializers

from costs.charges import terms
from costs.models import Commitment
from gpuplatform.accounts.models import CostOwner, Team, validate_gl_code
from gpuplatform.accounts.orgfile.fields import Dollars, Name
from gpuplatform.accounts.orgfile.section import Run, Section
from jobs.catalog.models import Cluster

_KEYS = {"first_day": "from", "last_day": "to"}


def _day(**options: Any) -> serializers.DateField:
    invalid = "Write a day as 2026-01-31."
    return serializers.DateField(input_formats=["%Y-%m-%d"], error_messages={"invalid": invalid}, **options)


class TermItem(serializers.Serializer[Any]):
    def get_fields(self) -> dict[str, Any]:
        """`from` is a keyword, so no class body can declare it."""
        return {
            "usd_per_month": Dollars(max_digits=18),
            "from": _day(),
            "to": _day(required=False),
            "unused_to": Name(default=terms.PRO_RATA),
        }


def _values(term: Commitment) -> tuple[object, ...]:
    return term.usd_per_month, term.first_day, term.last_day, term.unused_to_id


class CommitmentSection(Section):
    """One term or a list, which is all of the cluster's: what it leaves out goes."""

    key = "clusters.commitment"
    field = TermItem(many=True)

    def __init__(self) -> None:
        self.changed: list[str] = []

    def apply(self, value: list[dict[str, Any]], run: Run) -> None:
        cluster = run.parent["name"]
        if not Cluster.objects.filter(name=cluster).exists():  # Its own problem has been reported.
            return
        given: list[Commitment] = []
        for index, item in enumerate(value):
            term = Commitment(
                cluster=cluster,
                usd_per_month=item["usd_per_month"],
                first_day=item["from"],
                last_day=item.get("to"),
            )
            if item["unused_to"].lower().replace(" ", "-").replace("_", "-") != terms.PRO_RATA:
                term.unused_to = run.find(CostOwner, item["unused_to"], index, "unused_to")
            for field, message in terms.errors(term, given).items():
                run.problem(message, index, _KEYS.get(field, field))
            given.append(term)
        self._replace(cluster, given, run)

    def _replace(self, cluster: str, given: list[Commitment], run: Run) -> None:
        terms.lock()
        stored = {_values(term): term for term in Commitment.objects.filter(cluster=cluster)}
        new = [term for term in given if not stored.pop(_values(term), None)]
        for term in stored.values():
            run.changed(f"Removed the commitment of {cluster} ({terms.describe(term)}).")
            term.delete()
        for term in new:
            run.changed(f"Created a commitment of {cluster} ({terms.describe(term)}).")
            term.save()
        if new or stored:
            self.changed.append(cluster)

    def finish(self, run: Run) -> None:
        if not run.problems:
            run.notes.extend(filter(None, map(terms.restate, self.changed)))


class GlCodesSection(Section):
    """The value is all of the team's codes: a cost owner that it leaves out has none."""

    key = "teams.gl_codes"
    field = serializers.DictField(child=serializers.CharField(max_length=100, validators=[validate_gl_code]))

    def apply(self, value: dict[str, str], run: Run) -> None:
        team = run.find(Team, run.parent["name"])
        codes = {}
        for name, code in value.items():
            owner = run.find(CostOwner, name, name)
            if owner and owner.team != team:
                run.problem(f"{owner} belongs to team {owner.team}. Give its code there.", name)
            codes[owner] = code
        for owner in CostOwner.objects.filter(team=team):
            run.update(owner, f"cost owner {owner}", gl_code=codes.get(owner, ""))
