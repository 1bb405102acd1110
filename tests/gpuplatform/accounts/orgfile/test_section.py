from unittest.mock import Mock

import pytest
from django.db import connection

from gpuplatform.accounts.models import AuditEvent, CostOwner, Membership, Team, User
from gpuplatform.accounts.orgfile import section
from gpuplatform.accounts.orgfile.apply import apply_file
from gpuplatform.core.problems import Refusal

VALUES = """
clouds: [{name: aws, regions: [us-east-1, eu-west-1]}]
clusters:
  - name: onprem
    infra: k8s/onprem
    inject: {resources: {network_tier: best}}
    usd_per_gpu_hour: {H200: 2.75, T4: 0}
    prometheus: {url: "https://reader:hush@prometheus.example.com"}
teams: [{name: search, gpu_quota: {onprem: {H200: 17}}}]
budgets: [{team: search, usd: 4321}]
users: [{username: eng1, role: finance}]
"""


def test_the_dry_run_and_the_audit_log_show_each_value_but_no_secret(org):
    planned = apply_file(VALUES, dry_run=True).changes
    said = "\n".join(planned)
    for value in (
        "[us-east-1, eu-west-1]",
        "hour: 2.75",
        "hour: 0",
        "{resources: {network_tier: best}}",
        "gpus: 17",
        "usd: 4321",
        "from engineer",
    ):
        assert value in said
    assert "hush" not in said
    apply_file(VALUES)
    assert AuditEvent.objects.get(action="organisation.apply").detail["changes"] == planned


def test_a_dry_run_keeps_its_warnings_and_shows_no_secret_that_will_not_be_used(db):
    [note] = apply_file("webhooks: [{url: 'https://hooks.example.com/gpu'}]", dry_run=True).notes
    assert note.startswith("Webhooks are part of the Scale")


def rows_scanned():
    with connection.cursor() as cursor:
        cursor.execute(
            "SELECT sum(seq_tup_read + idx_tup_fetch) FROM pg_stat_xact_user_tables "
            "WHERE relname ^@ 'accounts_'"
        )
        return cursor.fetchone()[0]


def test_a_name_is_looked_up_without_reading_all_the_others(db):
    # PostgreSQL reads a table whole if it believes it small, index or not.
    others = [f"other{n}" for n in range(2000)]
    users = User.objects.bulk_create(User(username=name, email=f"{name}@example.com") for name in others)
    teams = Team.objects.bulk_create(Team(name=name) for name in others)
    CostOwner.objects.bulk_create(CostOwner(name=team.name, team=team) for team in teams)
    Membership.objects.bulk_create(Membership(user=u, team=t) for u, t in zip(users, teams, strict=True))
    connection.cursor().execute(
        "ANALYZE accounts_user, accounts_team, accounts_costowner, accounts_membership"
    )
    numbers = range(100)
    users = [f"{{username: u{n}, email: u{n}@example.com}}" for n in numbers]
    teams = [f"{{name: t{n}, cost_owners: [c{n}], members: [U{n}]}}" for n in numbers]
    before = rows_scanned()
    apply_file(f"users: [{', '.join(users)}]\nteams: [{', '.join(teams)}]")
    assert rows_scanned() - before < 30 * len(numbers)


def test_only_the_first_unknown_names_are_compared_with_every_stored_one(org, monkeypatch):
    monkeypatch.setattr(section, "nearest", nearest := Mock(wraps=section.nearest))
    with pytest.raises(Refusal) as refused:
        apply_file(f"teams: {{name: search, members: [{', '.join(f'enh{n}' for n in range(100))}]}}")
    assert (len(refused.value.problems), nearest.call_count) == (100, section.MAX_SUGGESTIONS)
