from decimal import Decimal
from io import StringIO
from unicodedata import normalize

import pytest
from django.core.management import CommandError, call_command
from hypothesis import given
from hypothesis import settings as examples
from hypothesis import strategies as st
from rest_framework import serializers

from gpuplatform.accounts.models import AuditEvent, CostOwner, Membership, Organisation, Team, User
from gpuplatform.accounts.orgfile.apply import apply_file
from gpuplatform.accounts.orgfile.fields import Dollars
from gpuplatform.accounts.orgfile.section import Section
from gpuplatform.core import hooks
from gpuplatform.core.problems import Refusal
from jobs.catalog.models import ClusterGpu
from jobs.spec.model import COST_OWNER_LABEL
from jobs.submit import preview
from tests.support.fake_backend import spec_text
from tests.support.organisation import make_job

pytestmark = pytest.mark.django_db

FILE = """\
tier: Scale
timezone: europe/berlin
users:
  - {username: eng1, email: eng1@example.com}
  - {username: no}
  - {username: 007, role: finance}
teams:
  - name: search
    cost_owners: [search/größe, 1.10]
    leads: no
    members: [ENG1]
"""


def people(team="search"):
    return dict(Membership.objects.filter(team__name=team).values_list("user__username", "is_lead"))


def problems(text, **options):
    with pytest.raises(Refusal) as refusal:
        apply_file(text, **options)
    return refusal.value.problems


def command(tmp_path, data, *flags):
    (tmp_path / "org.yaml").write_bytes(data)
    call_command("apply", str(tmp_path / "org.yaml"), *flags, stdout=(out := StringIO()))
    return out.getvalue()


@pytest.mark.parametrize(
    ("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n"), ("cp1252", "\r")]
)
def test_values_are_read_as_written_however_the_file_was_saved(tmp_path, encoding, newline):
    assert "Created team search." in command(tmp_path, FILE.replace("\n", newline).encode(encoding))
    organisation = Organisation.current()
    assert (organisation.tier, organisation.timezone) == ("scale", "Europe/Berlin")
    assert people() == {"eng1": False, "no": True}
    assert {owner.name for owner in CostOwner.objects.all()} == {"search/größe", "1.10"}
    assert User.objects.get(role="finance").username == "007"
    assert not User.objects.get(username="eng1").has_usable_password()


def test_a_second_run_changes_and_audits_nothing(tmp_path):
    printed = command(tmp_path, FILE.encode())
    assert command(tmp_path, FILE.encode()) == "Nothing to change.\n"
    assert AuditEvent.objects.get(action="organisation.apply").detail["changes"] == printed.splitlines()


def test_an_empty_file_is_called_empty(tmp_path):
    assert command(tmp_path, b"") == "The file is empty.\nNothing to change.\n"


def test_a_dry_run_says_what_a_real_one_does_and_writes_nothing():
    planned = apply_file(FILE, dry_run=True).changes
    assert not User.objects.exists()
    assert not AuditEvent.objects.exists()
    assert planned == apply_file(FILE).changes


def test_all_problems_come_at_once_and_nothing_is_written():
    found = problems(
        "teir: scale\n"
        "timezone: Europe/Berln\n"
        "users:\n"
        "  - {username: eng1, emial: a@example.com}\n"
        "  - {username: fin1, role: boss}\n"
        "  - {username: Eng1}\n"
        "  - eng4\n"
        "teams:\n"
        "  - name: search\n"
        "    members:\n"
        "      - fin1\n"
        "      - eng11\n"
        "  - {name: a/b}\n"
        "  - {cost_owners: [{a: b}]}\n"
    )
    expected = [
        (1, "teir", "Did you mean 'tier'?"),
        (2, "timezone", "Did you mean 'Europe/Berlin'?"),
        (4, "users.0.emial", "Did you mean 'email'?"),
        (5, "users.1.role", "engineer, finance, admin"),
        (6, "users.2.username", "also on line 4"),
        (7, "users.3", "username: ..."),
        (12, "teams.0.members.1", "Did you mean 'eng1'?"),
        (13, "teams.1.name", "leave out % /"),
        (14, "teams.2.cost_owners.0", "one value"),
        (14, "teams.2.name", "missing"),
    ]
    assert [(problem.line, problem.field) for problem in found] == [row[:2] for row in expected]
    assert all(row[2] in problem.message for problem, row in zip(found, expected, strict=True))
    assert not User.objects.exists()
    assert not Team.objects.exists()


def test_the_command_names_file_and_line(tmp_path):
    with pytest.raises(CommandError, match=r"org\.yaml:2: tier: 'gold' is not known"):
        command(tmp_path, b"\ntier: gold")
    with pytest.raises(CommandError, match="Cannot read"):
        call_command("apply", str(tmp_path / "missing.yaml"))
    with pytest.raises(CommandError, match="over the limit"):
        command(tmp_path, b"#" * 3_000_000)


def test_what_the_file_does_not_name_stays(org):
    assert apply_file("users: [{username: fin1}]\nteams:\n- name: search\n  members:\n").changes == []


def test_a_given_list_is_the_whole_list_but_history_stays(org):
    job = make_job(org.teammate, org.ranking)
    apply_file("teams: [{name: search, members: [eng1], cost_owners: [search/new]}]")
    assert people() == {"eng1": False, "lead1": True}
    job.refresh_from_db()
    assert (job.user, job.cost_owner.name, job.cost_owner.is_active) == (
        org.teammate,
        "search/ranking",
        False,
    )
    apply_file("teams: [{name: search, leads: [eng1]}]")
    assert people() == {"eng1": True, "lead1": False}
    assert people("vision") == {"eng3": False, "lead2": True}


def test_an_address_that_users_shared_before_is_applied_with_a_warning():
    for name in "ab":
        User.objects.create(username=name, email="x@example.com")
    (note,) = apply_file("users: {username: b, email: X@example.com}").notes
    assert note.startswith("2 users share x@example.com")


def test_an_admin_cannot_lock_themselves_out(org):
    for change in ("role: engineer", "active: no"):
        (problem,) = problems(f"users: [{{username: admin1, {change}}}]", actor=org.admin)
        assert "another admin" in problem.message


class Allowance(Section):
    key = "teams.allowance"
    field = serializers.DictField(child=Dollars())

    def apply(self, value, run):
        run.changed(f"{run.parent['name']} {value['H100']}")


def test_another_app_adds_a_key_inside_the_teams(monkeypatch):
    with_ours = [*hooks.installed(), hooks.Hooks(file_sections=[Allowance])]
    monkeypatch.setattr(hooks, "installed", lambda: with_ours)
    assert apply_file("teams: [{name: a, allowance: {H100: 0.1}}]").changes[-1] == "a 0.100000"
    (problem,) = problems("teams:\n- name: a\n  allowance:\n    H100: 2,50")
    assert (problem.line, problem.field) == (4, "teams.0.allowance.H100")


@given(st.decimals(0, 10**7, places=6))
def test_dollars_are_exact(amount):
    for text in (f"{amount:f}", f"${amount:,f}", f"{amount:,f} USD".replace(",", "\u202f")):
        assert Dollars().run_validation(text) == Decimal(amount)


@pytest.mark.parametrize("text", ["2,50", "10,000", "1.000,00", "NaN", "1e999", "-1", "9" * 30, "0.0000001"])
def test_doubtful_dollars_are_refused(text):
    with pytest.raises(serializers.ValidationError):
        Dollars().run_validation(text)


WORDS = st.sampled_from(
    ["users", "teams", "tier", "timezone", "sso_groups", "name", "username", "members", "group", "lead", "a"]
)
NESTED = st.recursive(
    WORDS, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(WORDS, inner, max_size=3), max_leaves=8
)


@examples(max_examples=150)
@given(st.dictionaries(WORDS, NESTED, max_size=3))
def test_any_nesting_is_applied_or_refused_with_a_line(data):
    try:
        apply_file(str(data), dry_run=True)
        lines = set()
    except Refusal as refusal:
        lines = {problem.line for problem in refusal.problems}
    assert lines <= {1}


def test_a_value_that_only_the_database_refuses_is_a_problem_on_its_line():
    # Each of these ligatures is stored as three letters.
    found = problems(f"users:\n- username: {'ﬃ' * 60}\nteams: [{{name: a, leads: [nobody]}}]")
    assert [problem.line for problem in found] == [2, 3]
    assert "too long" in found[0].message


def test_a_missing_space_or_bracket_loses_nothing():
    apply_file(
        "users: [{username:a, role:admin}, {username: b, email: }]\n"
        "teams:\n- name: search\n  members: a, b\n"
        "clusters: [{name: local, usd_per_gpu_hour: {H100:2.50, T4:'0.5'}}]\n"
    )
    assert dict(User.objects.values_list("username", "role")) == {"a": "admin", "b": "engineer"}
    assert people() == {"a": False, "b": False}
    rates = ClusterGpu.objects.values_list("accelerator", "usd_per_gpu_hour")
    assert dict(rates) == {"H100": Decimal("2.5"), "T4": Decimal("0.5")}


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("budgets: [{team: search, usd: 10,000}]", "'000' stands alone"),
        ("clusters: [{name: local, usd_per_gpu_hour: {H100: 2,50}}]", "'50' stands alone"),
        ("teams: [{name: search, members: eng1, eng2}]", "'eng2' stands alone"),
        ("users: [{username: a, role: finance, role:admin}]", "'role:admin' stands alone"),
        ("teams:\n- name: search\n  cost_owners: a, b", "one name or several"),
    ],
)
def test_a_comma_that_could_mean_two_things_is_refused(org, text, words):
    (problem,) = problems(f"tier: scale\n{text}")
    assert problem.line == text.count("\n") + 2
    assert words in problem.message


def test_keywords_are_read_as_people_type_them_but_a_tab_is_refused():
    typed = FILE.replace("finance", "\u201cfinance\u201d").replace("berlin", "berlin.")
    typed = typed.replace("Scale", "\uff53\uff43\uff41\uff4c\uff45")
    planned = apply_file(f"{typed}providers: [aws.]", dry_run=True).changes
    assert planned == apply_file(f"{FILE}providers: [aws]").changes
    (problem,) = problems("teams:\n\t- name: search")
    assert (problem.line, problem.code) == (2, "whitespace")


@pytest.mark.parametrize("stored", ["NFC", "NFD"])
@pytest.mark.parametrize("written", ["NFC", "NFD"])
def test_an_accent_names_the_same_thing_however_it_is_encoded(stored, written):
    team = Team.objects.create(name=normalize(stored, "équipe"))
    CostOwner.objects.create(name=normalize(stored, "équipe/été"), team=team)
    text = "users: {username: rené}\nteams: {name: équipe, cost_owners: équipe/été, members: rené}\n"
    run = apply_file(normalize(written, f"{text}budgets: {{team: équipe, usd: 5}}"))
    assert run.changes[:2] == ["Created user rené, as engineer.", f"Added rené to team {team}, as a member."]
    assert (Team.objects.get(), CostOwner.objects.get().is_active) == (team, True)
    spec = normalize(written, spec_text(owner="équipe/été"))
    plan = preview(spec, User.objects.get()).result.plan
    assert plan.spec.labels[COST_OWNER_LABEL] == plan.cost_owner.name == normalize(stored, "équipe/été")
