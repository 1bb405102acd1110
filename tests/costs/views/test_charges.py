from decimal import Decimal

import pytest

from costs.charges.adjustments import adjust
from costs.models import Charge, Commitment
from tests.costs.charges.support import IN_JUNE, JULY, JUNE, commit, statement, two_teams
from tests.costs.support import at, billed


@pytest.fixture(autouse=True)
def finance_in_july(time_machine, org, client):
    time_machine.move_to(at("2026-07-10T12:00"), tick=False)
    client.force_login(org.finance)


def test_a_form_that_is_sent_twice_posts_once(client):
    key = client.get("/costs/finance/adjust/").context["form"]["key"].value()
    form = {"cost_owner": "unattributed", "month": "2026-06", "usd": "-5", "reason": "Goodwill", "key": key}
    assert "Give a month" in client.post("/costs/finance/adjust/", form | {"month": "2026-08"}).text
    for _ in range(2):
        assert "Goodwill" in client.post("/costs/finance/adjust/", form, follow=True).text
    assert list(Charge.objects.values_list("cost_owner", "day", "usd")) == [(None, JUNE, -5)]


def test_spend_holds_charges_but_compares_and_forecasts_jobs(org, client):
    for month in (JUNE, JULY):
        billed(org.engineer, org.ranking, f"{month}T00:00", 10)
    forecast = client.get("/costs/").context["forecast"]
    adjust(org.finance, org.ranking, JUNE, Decimal(900), "Support")
    adjust(org.finance, org.ranking, JULY, Decimal(100), "Support")
    page = client.get("/costs/").context
    assert (page["total"].usd, page["total"].charges_usd, page["earlier_total"].usd) == (130, 100, 30)
    assert (page["change"], page["rows"][0].change, page["forecast"]) == (0, 0, forecast)
    assert "$100.00 of this are charges" in client.get(page["rows"][0].jobs_url).text
    assert client.get("/costs/", {"by": "kind", "kind": "adjustment"}).context["total"].usd == 100


def test_each_line_of_the_statement_leads_to_its_own_dollars(org, client):
    two_teams(org)
    commit()
    lines = client.get("/costs/finance/?month=2026-06").context["lines"]
    assert [client.get(url).context["total"].usd for _, url in lines] == [6000, 4000, 3000, 2000]


def test_a_term_is_added_changed_and_removed_on_the_page(org, client):
    def save(path, **changes):
        term = {"cluster": "local", "usd_per_month": "900", "first_day": "2026-06-01", **changes}
        return client.post(f"/costs/finance/commitments/{path}/", term, follow=True).text

    assert "No commitments" in client.get("/costs/finance/commitments/").text
    assert "ends before it begins" in save("new", last_day="2026-05-01")
    save("new")
    assert statement(org.finance, **IN_JUNE) == [("unattributed", "unused_commitment", "900.00")]
    assert "overlaps the term" in save("new")
    term = Commitment.objects.get()
    save(term.pk, last_day="2026-06-10", unused_to=org.ranking.pk)
    assert statement(org.finance) == [("search/ranking", "unused_commitment", "300.00")]
    assert "Removed the commitment" in save(f"{term.pk}/delete")
    assert statement(org.finance) == []


def test_finance_sets_a_gl_code(org, client):
    billed(org.engineer, org.ranking, "2026-07-01T00:00", 1)
    client.post(f"/costs/finance/gl-codes/{org.ranking.pk}/", {"gl_code": " 6100-42 "})
    assert [line.gl_code for line, _ in client.get("/costs/finance/").context["lines"]] == ["6100-42"]
