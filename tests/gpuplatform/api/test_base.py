import pytest

from costs.budgets.models import Budget
from gpuplatform.accounts.changes.tier import change_tier
from gpuplatform.accounts.models import Tier
from tests.support.organisation import api_as, make_job


@pytest.fixture
def api(org):
    return api_as(org.admin)


def problems(reply, status=400):
    assert reply.status_code == status
    return {problem["field"]: problem["message"] for problem in reply.json()["errors"]}


def test_a_misspelt_key_is_refused_together_with_a_wrong_choice(api):
    budget = {"team": "search", "usd": "5", "threshold": [90]}
    assert list(problems(api.post("/api/v1/budgets/", budget))) == ["threshold"]
    assert problems(api.post("/api/v1/budgets/", budget | {"period": "monthly"})) == {
        "threshold": "Unknown key 'threshold'. Did you mean 'thresholds'?",
        "period": "'monthly' is not one of: week, month, quarter, year.",
    }
    assert not Budget.objects.exists()


def test_a_change_with_no_known_key_is_refused(api):
    change_tier(Tier.SCALE, None)
    webhook = api.post("/api/v1/webhooks/", {"url": "https://hooks.example.com/gpu"}).json()
    reply = api.patch(f"/api/v1/webhooks/{webhook['id']}/", {"enabled": False})
    assert problems(reply) == {
        "enabled": "Unknown key 'enabled'. Use one of: url, team, events, active, secret."
    }


def test_a_reply_can_be_sent_back_with_keys_of_the_scripts_own(api):
    budget = api.post("/api/v1/budgets/", {"team": "search", "usd": "5"}).json()
    reply = api.put(f"/api/v1/budgets/{budget['id']}/", budget | {"usd": "7", "note": "raised"})
    assert reply.json()["usd"] == "7.00"


@pytest.mark.parametrize("route", ["jobs", "costs/records", "budgets", "webhooks", "reaper/stops"])
@pytest.mark.parametrize(("name", "first"), [("page", 1), ("offset", 0)])
def test_counting_pages_does_not_give_the_first_one_for_ever(api, route, name, first):
    assert api.get(f"/api/v1/{route}/", {name: first}).status_code == 200
    assert "Follow `next`" in problems(api.get(f"/api/v1/{route}/", {name: first + 1}))[name]


def test_a_job_that_is_hidden_reads_as_one_that_is_missing(org):
    job = make_job(org.engineer, org.ranking)
    for number in (job.pk, job.pk + 1):
        reply = api_as(org.other_engineer).get(f"/api/v1/jobs/{number}/")
        assert problems(reply, 404) == {None: "There is nothing with this id, or you may not see it."}
