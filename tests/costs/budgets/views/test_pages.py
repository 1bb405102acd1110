from datetime import date
from decimal import Decimal

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from costs.budgets.models import Budget
from costs.finance import statements
from costs.templatetags.forecasts import roughly
from gpuplatform.accounts.models import Team
from tests.costs.budgets.support import make_budget, spend
from tests.costs.support import at

TEAM = "/costs/teams/search/"
STOP = {"owner": "team:search", "usd": "100", "period": "month", "thresholds": "", "action": "stop"}


@pytest.fixture
def march(org, clock):
    clock.move_to(at("2026-03-03T00:00"))
    spend(org.engineer, org.ranking, 200, start=at("2026-03-01T10:00"))
    return org


def test_the_team_page_shows_used_forecast_and_the_day_it_runs_out(march, client):
    make_budget(team=march.search)
    client.force_login(march.engineer)
    page = client.get(TEAM).text
    panel = page.partition('id="budgets"')[2]
    assert all(f"<strong>{figure}</strong>" in panel for figure in ("$200.00", "$3,100", "11 Mar"))
    assert "Forecast for March <strong>$3,100<" in page
    assert "corrections to earlier use" not in page
    client.force_login(march.other_lead)
    assert client.get("/costs/?team=search").context["budgets"] is None


def test_a_budget_says_why_it_has_used_less_than_the_team_has_spent(march, client):
    budget = make_budget(team=march.search)
    statements.close(date(2026, 2, 1), march.finance)
    spend(march.engineer, march.ranking, 30, start=at("2026-02-10T10:00"))
    client.force_login(march.lead)
    assert client.get(TEAM).context["total"].usd == 230
    for url in (TEAM, budget.get_absolute_url()):
        assert "also holds $30.00 of corrections to earlier use" in client.get(url).text


def test_the_organisation_page_has_the_fullest_team_budgets_that_one_may_see(march, client):
    make_budget(team=march.vision)
    make_budget(1, user=march.engineer)
    for usd, period in ((500, "month"), (400, "quarter"), (300, "week")):
        make_budget(usd, team=march.search, period=period)

    def shown(user):
        client.force_login(user)
        return [status.budget.usd for status, _ in client.get("/costs/").context["budgets"]["shown"]]

    assert shown(march.finance) == [400, 500, 300]
    assert shown(march.other_lead) == [1000]


def test_more_budgets_take_no_more_queries(march, client):
    def queries():
        with CaptureQueriesContext(connection) as made:
            assert [client.get(url).status_code for url in ("/costs/", "/costs/budgets/")] == [200, 200]
        return len(made)

    make_budget(team=march.search)
    client.force_login(march.finance)
    with_one = queries()
    for number in range(5):
        make_budget(team=Team.objects.create(name=f"team{number}"))
    assert 0 < queries() <= with_one


@pytest.mark.parametrize("owner", ["team:search", "user:eng1"])
def test_a_new_budget_that_would_stop_jobs_at_once_asks_first(march, client, owner):
    client.force_login(march.lead)
    form = STOP | {"owner": owner}
    assert "$200.00 is used this month already" in client.post("/costs/budgets/new/", form).text
    assert not Budget.objects.exists()
    client.post("/costs/budgets/new/", form | {"stop_jobs": "yes"})
    assert Budget.objects.get().usd == 100


def test_so_does_a_change_and_only_one_that_would(march, client):
    url = make_budget(team=march.search).get_absolute_url()
    client.force_login(march.lead)
    asked = client.post(url, STOP)
    assert "Save and stop the jobs" in asked.text
    assert (asked.context["budget"].usd, Budget.objects.get().usd) == (1000, 1000)
    for harmless in ({"usd": "201"}, {"action": "block"}):
        assert client.post(url, STOP | harmless).status_code == 302


@pytest.mark.parametrize(
    ("amount", "text"), [("6348.5", "$6,349"), ("100", "$100"), ("99.99", "$99.99"), ("-120.4", "-$120")]
)
def test_a_large_forecast_has_no_cents(amount, text):
    assert roughly(Decimal(amount)) == text
