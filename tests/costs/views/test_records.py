from datetime import timedelta

from costs import ledger
from tests.costs.support import at
from tests.support.organisation import make_attempt, make_job


def test_a_jobs_panel_shows_the_latest_attempts_and_the_whole_cost(org, client):
    job = make_job(org.engineer, org.ranking)
    for day in range(12):
        make_attempt(job, at("2026-01-01T00:00") + timedelta(days=day), 1)
    ledger.post_due()
    client.force_login(org.engineer)

    latest = client.get(f"/costs/jobs/{job.pk}/")
    assert [(cost.attempt.number, cost.usd) for cost in latest.context["attempts"]] == [
        (number, 3) for number in range(3, 13)
    ]
    assert latest.context["total"].usd == 36
    assert "Show 2 earlier attempts" in latest.text

    whole = client.get(f"/costs/jobs/{job.pk}/?all")
    assert len(whole.context["attempts"]) == 12
    assert f'hx-get="/costs/jobs/{job.pk}/?all" hx-trigger="every 5s"' in whole.text
