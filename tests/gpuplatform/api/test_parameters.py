import pytest

from tests.support.organisation import api_as


@pytest.mark.parametrize(
    ("query", "name"),
    [
        ("costs/summary/?tema=search", "tema"),
        ("costs/export/?form=2026-01-01", "form"),
        ("costs/records/?cost-owner=search/ranking", "cost-owner"),
        ("jobs?Team=search", "Team"),
        ("budgets/?provider=aws", "provider"),
    ],
)
def test_a_misspelt_filter_or_another_routes_is_refused(org, query, name):
    reply = api_as(org.admin).get(f"/api/v1/{query}")
    [error] = reply.json()["errors"]
    assert (reply.status_code, error["code"], error["field"]) == (400, "unknown_key", name)
    assert "team" in error["message"].partition("It takes:")[2]


@pytest.mark.parametrize("query", ["team=search", "tema=", "_=1712", "format=json", "limit=5"])
def test_what_filters_nothing_is_ignored(org, query):
    assert api_as(org.admin).get(f"/api/v1/costs/summary/?{query}").status_code == 200
