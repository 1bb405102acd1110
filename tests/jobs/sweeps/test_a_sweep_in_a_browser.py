import re
from decimal import Decimal

import pytest
from playwright.sync_api import expect

from gpuplatform.core.money import dollars
from tests.jobs.sweeps.support import sweep_text
from tests.support.browser import sign_in
from tests.support.stack import wait_until
from tests.support.submit_page import type_spec

pytestmark = [pytest.mark.slow, pytest.mark.browser]

TEAM = """
users: [{username: sweeper}]
teams: [{name: sweepers, cost_owners: [sweepers/general], members: [sweeper]}]
"""
RUN = 'echo "rate $LR, seed $SEED"; sleep 2; [ "$LR$SEED" != no2 ]'
POSTED = """
    SELECT count(*) FILTER (WHERE state IN ('succeeded', 'failed') AND NOT needs_posting)
    FROM jobs_job job JOIN jobs_attempt ON job_id = job.id WHERE username = 'sweeper'
"""


def test_a_sweep_of_six_runs_from_the_browser_and_costs_the_sum_of_its_jobs(local_stack, page):
    local_stack.apply(TEAM)
    local_stack.set_password("sweeper", "a password for the browser")
    sign_in(page, local_stack.url, "sweeper", "a password for the browser")
    page.goto(f"{local_stack.url}/jobs/new/")
    spec = {"run": RUN, "owner": "sweepers/general", "resources": "{accelerators: 'H100:8'}"}
    type_spec(page, sweep_text(more="max_duration: 1h\n", **spec))
    expect(page.locator("#summary")).to_contain_text(
        re.compile(r"\$144.00 an hour\s+for 6 jobs\s+\(up to \$144")
    )
    page.get_by_role("button", name="Submit").click()
    page.wait_for_url(re.compile(r"/jobs/sweeps/\d+/$"))
    expect(page.locator("#sweep-succeeded")).to_have_text("5 of 6")
    expect(page.locator("#points tbody tr").last).to_contain_text(re.compile(r"no\s+2\s+Failed"))

    page.get_by_role("button", name="Run the failed again").click()
    expect(page.locator("#points tbody tr")).to_have_count(7)
    wait_until(lambda: local_stack.sql(POSTED) == [(7,)], "every job's last cost")
    api = local_stack.api("sweeper")
    costs = [Decimal(record["total_usd"]) for record in api.get("/api/v1/costs/records/").json()["results"]]
    assert len(costs) == 7
    assert min(costs) > 0
    expect(page.locator("#sweep-cost")).to_have_text(dollars(sum(costs)))

    page.locator("#points tbody tr a").nth(2).click()
    expect(page.locator("#log")).to_contain_text("rate 0.10, seed 1")
    page.goto(f"{local_stack.url}/jobs/")
    expect(page.locator("#jobs tbody tr")).to_have_count(1)
    expect(page.locator("#jobs tbody tr")).to_contain_text(dollars(sum(costs)))
