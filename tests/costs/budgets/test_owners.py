"""Budgets of a cost owner, of the organisation, and by the year."""

from datetime import timedelta

import pytest
from django.db import IntegrityError, connection
from django.db.migrations.executor import MigrationExecutor

from costs.budgets.enforcement.check import check_all
from costs.budgets.models import Budget
from gpuplatform.accounts.models import CostOwner
from gpuplatform.accounts.orgfile.apply import apply_file
from gpuplatform.core.problems import Refusal
from gpuplatform.notifications.models import Channel, Delivery, Event, InboxItem
from jobs.models import Job
from jobs.submit import preview, submit
from tests.costs.budgets.support import make_budget, readers, spend, standing_of, told
from tests.costs.support import at
from tests.support.fake_backend import spec_text
from tests.support.organisation import api_as, make_job

pytestmark = pytest.mark.usefixtures("clock", "backend")

ROUTE = "/api/v1/budgets/"


def test_each_counts_its_own_jobs_in_its_own_period(org):
    ads = CostOwner.objects.create(name="search/ads", team=org.search)
    spend(org.engineer, org.ranking, 1)
    spend(org.engineer, ads, 20)
    spend(org.other_engineer, org.detection, 300)
    spend(None, None, 4000)
    spend(org.engineer, org.ranking, 50_000, start=at("2026-01-01T00:00"))
    spend(org.engineer, org.ranking, 600_000, start=at("2025-12-31T23:00"))
    apply_file("""
budgets:
  - {cost_owner: search/ranking, usd: 1}
  - {cost_owner: search/ranking, usd: 2, period: year}
  - {organisation: true, usd: 3}
  - {organisation: true, usd: 4, period: year}
""")
    assert [(str(each), standing_of(each).used_usd) for each in Budget.objects.order_by("usd")] == [
        ("monthly budget of cost owner search/ranking", 1),
        ("yearly budget of cost owner search/ranking", 50_001),
        ("monthly budget of the organisation", 4321),
        ("yearly budget of the organisation", 54_321),
    ]
    assert apply_file("budgets: [{organisation: true, usd: 3}]").changes == []
    counts = {"": 4, "organisation=true": 2, "cost_owner=search/ranking": 2, "team=search": 0}
    for query, count in counts.items():
        assert len(api_as(org.finance).get(f"{ROUTE}?{query}").json()["results"]) == count


@pytest.mark.parametrize(
    "owner", [{"organisation": False}, {"organisation": True, "cost_owner": "search/ranking"}]
)
def test_a_budget_has_one_owner(org, owner):
    assert "exactly one" in api_as(org.admin).post(ROUTE, owner | {"usd": "5"}).text
    with pytest.raises(Refusal, match="exactly one"):
        apply_file(f"budgets: [{owner | {'usd': 5}}]")


def test_admins_set_the_organisations_and_finance_sees_it(org, client):
    form = {"owner": "organisation", "usd": "5", "period": "year", "action": "alert"}
    for user in (org.lead, org.finance):
        assert api_as(user).post(ROUTE, {"organisation": True, "usd": "5"}).status_code == 403
    for user, count in ((org.lead, 0), (org.admin, 1)):
        client.force_login(user)
        client.post("/costs/budgets/new/", form)
        assert Budget.objects.count() == count
    again = api_as(org.admin).post(ROUTE, {"organisation": True, "usd": "5", "period": "year"})
    assert again.status_code == 409
    budget = Budget.objects.get()
    for user, read, write in ((org.lead, 404, 404), (org.finance, 200, 403), (org.admin, 200, 200)):
        client.force_login(user)
        assert client.get(budget.get_absolute_url()).status_code == read
        assert api_as(user).patch(f"{ROUTE}{budget.pk}/", {"usd": "6"}).status_code == write


def test_a_cost_owners_budget_stops_its_jobs_alone_and_tells_its_team(org, clock):
    ads = CostOwner.objects.create(name="search/ads", team=org.search)
    spend(org.engineer, org.ranking, 1000)
    make_budget(cost_owner=org.ranking, action="stop", thresholds=[50])
    doomed, _ = make_job(org.engineer, org.ranking), make_job(org.engineer, ads)
    with pytest.raises(Refusal, match="budget of cost owner search/ranking is used up"):
        submit(spec_text(), org.engineer)
    assert not preview(spec_text(owner="search/ads"), org.engineer).problems
    check_all()
    clock.shift(timedelta(minutes=2))
    check_all()
    assert Job.objects.get(stop_reason="budget") == doomed
    [alert] = told()
    assert (readers(alert), alert.team) == ({"lead1", "eng1"}, org.search)
    assert alert.data["budget"]["cost_owner"] == "search/ranking"


def test_the_organisations_stops_every_team_and_shows_them_no_figure(org, clock):
    spend(org.other_engineer, org.detection, 777, name="secret")
    budget = make_budget(9777, organisation=True, action="stop")
    outcomes = preview(spec_text(), org.engineer).result.outcomes
    assert "$" not in next(each.message for each in outcomes if each.policy == "budget")
    Budget.objects.update(usd=777)
    jobs = [make_job(org.engineer, org.ranking), make_job(org.other_engineer, org.detection, name="secret")]
    [problem] = preview(spec_text(), org.engineer).problems
    assert problem.message.startswith(f"The {budget} is used up. An admin can raise it")
    check_all()
    clock.shift(timedelta(minutes=2))
    check_all()
    assert Job.objects.filter(stop_reason="budget").count() == 2
    assert readers(told()[0]) == readers(told(Event.STOPPING)[0]) == {"admin1", "fin1"}
    warning = InboxItem.objects.filter(user=org.engineer).earliest("id").notification
    assert warning.title == f"The {budget} stops your jobs at 20:02:00 UTC"
    shown = f"{warning.body} {warning.links} {[event.message for event in jobs[0].events.all()]}"
    assert "777" not in shown
    assert "secret" not in shown


def test_stored_budgets_keep_their_owners(org):
    connection.check_constraints()
    MigrationExecutor(connection).migrate([("budgets", "0001_initial")])
    with connection.cursor() as cursor:
        cursor.executemany(
            "INSERT INTO budgets_budget (team_id, user_id, period, usd, thresholds, action, is_sample) "
            "VALUES (%s, %s, 'month', 5, '{}', 'block', false)",
            [(org.search.pk, None), (None, org.engineer.pk)],
        )
    connection.check_constraints()
    executor = MigrationExecutor(connection)
    executor.migrate(executor.loader.graph.leaf_nodes("budgets"))
    assert [each.owner for each in Budget.objects.with_owners()] == ["team search", "user eng1"]
    with pytest.raises(IntegrityError, match="budget_has_one_owner"):
        make_budget(team=org.vision, user=org.engineer, organisation=True)


def test_each_teams_slack_hears_once_that_the_organisations_stops_its_jobs(org, clock):
    for team in (None, org.search, org.vision):
        Channel.objects.create(
            kind="slack", url="https://hooks.test/", name=str(team), team=team, events=[Event.STOPPING]
        )
    spend(org.other_engineer, org.detection, 777)
    make_budget(777, organisation=True, action="stop")
    for _ in range(2):
        make_job(org.engineer, org.ranking)
    check_all()
    sent = Delivery.objects.exclude(channel=None).values_list("channel__name", "notification__kind")
    assert sorted(sent) == [("None", Event.STOPPING), ("search", "budget.stopping_own_jobs")]


def test_the_nearest_budget_is_warned_of_first_and_the_organisations_without_a_time(org, clock):
    whole, own = make_budget(10, organisation=True), make_budget(9, team=org.search)
    assert preview(spec_text(resources="{accelerators: 'H100:1'}"), org.engineer).result.warnings == (
        f"This uses the rest of the budget in 3 hours (the {own}).",
        f"This may use the rest of the budget (the {whole}).",
    )
