import pytest

from costs.budgets.models import Budget
from gpuplatform.accounts.models import AuditEvent, Membership
from gpuplatform.accounts.orgfile.apply import apply_file
from gpuplatform.core.problems import Refusal
from tests.costs.budgets.support import make_budget, spend
from tests.support.organisation import api_as

ROUTE = "/api/v1/budgets/"
FORM = {"owner": "team:search", "usd": "1000", "period": "month", "thresholds": "50", "action": "alert"}


def test_a_lead_sets_reads_changes_and_deletes_a_budget(org, clock):
    spend(org.engineer, org.ranking, 300)
    api = api_as(org.lead)
    created = api.post(ROUTE, {"team": "search", "usd": "1000", "thresholds": [90, 50, 50], "period": "week"})
    assert created.status_code == 201, created.content
    expected = {"team": "search", "user": None, "usd": "1000.00", "thresholds": [50, 90], "action": "alert"}
    expected |= {"used_usd": "300.00", "left_usd": "700.00", "runs_out_on": "2026-04-03", "blocking": False}
    assert created.json().items() >= expected.items()
    assert api.get(ROUTE).json() == {"results": [created.json()], "next": None}

    url = f"{ROUTE}{created.json()['id']}/"
    assert api.put(url, api.get(url).json() | {"action": "block", "usd": 200}).json()["blocking"] is True
    assert api.put(url, {"usd": "5"}).json()["period"] == "week"
    assert api.patch(url, {"team": "vision"}).json()["errors"][0]["field"] == "team"
    assert api.post(ROUTE, {"team": "search", "usd": "1", "period": "week"}).status_code == 409
    assert api.delete(url).status_code == 204
    assert [event.action for event in AuditEvent.objects.filter(actor=org.lead).order_by("id")] == [
        f"budget.{verb}" for verb in ("create", "change", "change", "delete")
    ]


@pytest.mark.parametrize(
    ("who", "sees", "sets"),
    [
        ("engineer", True, False),
        ("lead", True, True),
        ("other_lead", False, False),
        ("finance", True, False),
        ("admin", True, True),
    ],
)
@pytest.mark.parametrize(
    "owner", [{"team": "search"}, {"user": "eng1"}, {"cost_owner": "search/ranking"}], ids=str
)
def test_who_sees_and_sets_a_budget(org, client, who, sees, sets, owner):
    budget = make_budget(
        **{kind: {"team": org.search, "user": org.engineer}.get(kind, org.ranking) for kind in owner}
    )
    api, url, refusal = api_as(getattr(org, who)), f"{ROUTE}{budget.pk}/", 403 if sees else 404
    client.force_login(getattr(org, who))
    assert len(api.get(ROUTE).json()["results"]) == sees
    assert client.get(budget.get_absolute_url()).status_code == (200 if sees else 404)
    assert client.post(budget.get_absolute_url(), FORM).status_code == (302 if sets else refusal)
    assert api.post(ROUTE, owner | {"usd": "5", "period": "week"}).status_code == (201 if sets else 403)
    assert api.patch(url, {"usd": "5"}).status_code == (200 if sets else refusal)
    assert api.delete(url).status_code == (204 if sets else refusal)
    assert client.post(f"{budget.get_absolute_url()}delete/").status_code == (404 if sets else refusal)


def test_a_lead_sets_neither_their_own_budget_nor_one_that_reaches_into_another_team(org):
    Membership.objects.create(user=org.engineer, team=org.vision)
    for user in ("lead1", "eng1", "fin1"):
        assert api_as(org.lead).post(ROUTE, {"user": user, "usd": "5"}).status_code == 403


BAD = [
    *[("usd", value) for value in ("-5", "0", "NaN", "1e400", "9" * 30, "2,50", "0.0000001", "5\0")],
    *[("thresholds", value) for value in ("0", "-1", "1001", "half", "0.5", "²")],
    ("period", "decade"),
    ("action", "explode"),
]


def test_bad_values_get_an_error_at_their_field_in_api_page_and_file(org, client):
    client.force_login(org.lead)
    for field, value in BAD:
        given = {"team": "search", "usd": "10", field: [value] if field == "thresholds" else value}
        response = api_as(org.lead).post(ROUTE, given)
        assert (response.status_code, [e["field"] for e in response.json()["errors"]]) == (400, [field])
        assert list(client.post("/costs/budgets/new/", FORM | {field: value}).context["form"].errors) == [
            field
        ]
        if "\0" not in value:
            with pytest.raises(Refusal) as refusal:
                apply_file(f"budgets:\n  - {given}\n")
            assert [(each.field, each.line) for each in refusal.value.problems] == [(f"budgets.0.{field}", 2)]
    assert not Budget.objects.exists()


@pytest.mark.parametrize("owner", [{}, {"team": "search", "user": "eng1"}, {"team": "serch"}, {"team": "\0"}])
def test_a_budget_needs_one_owner_that_exists(org, owner):
    assert api_as(org.admin).post(ROUTE, owner | {"usd": "5"}).json()["errors"][0]["field"] == "team"


def test_the_file_knows_a_budget_by_its_owner_and_period(org):
    text = """
budgets:
  - {team: search, usd: "10000", period: month, thresholds: [50, 80%, 100], action: Block}
  - {team: search, usd: $2500.50, period: week, thresholds: []}
  - {user: ENG1, usd: 300, thresholds: 75}
"""
    assert len(apply_file(text).changes) == 3
    assert apply_file(text).changes == []
    assert apply_file("budgets: [{team: search, usd: 12000}]").changes == [
        "Changed usd of the monthly budget of team search from 10000 to 12000."
    ]
    assert [(str(each), each.thresholds, each.action) for each in Budget.objects.with_owners()] == [
        ("weekly budget of team search", [], "alert"),
        ("monthly budget of team search", [50, 80, 100], "block"),
        ("monthly budget of user eng1", [75], "alert"),
    ]


@pytest.mark.parametrize(
    ("items", "words"),
    [
        ("{team: search, usd: 1}, {team: search, usd: 2, period: month}", "is also on line"),
        ("{team: serch, usd: 1}", "Did you mean 'search'"),
        ("{usd: 1}", "exactly one"),
        ("{team: search}", "needs an amount"),
    ],
)
def test_the_file_is_refused_whole(org, items, words):
    with pytest.raises(Refusal, match=words):
        apply_file(f"budgets: [{items}]")
    assert not Budget.objects.exists()
