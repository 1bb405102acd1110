import re

import pytest
from playwright.sync_api import expect

from gpuplatform.accounts.orgfile.apply import apply_file
from jobs.models import Job
from tests.jobs.admission.support import limit, settle, spec
from tests.support.browser import sign_in
from tests.support.organisation import PASSWORD, make_organisation
from tests.support.submit_page import type_spec

pytestmark = pytest.mark.browser


def test_a_large_job_waits_until_its_own_lead_approves_it(page, live_server, transactional_db, backend):
    org = make_organisation()
    limit(org.search, approval_over_usd_per_hour=12, max_gpus=64)
    apply_file('budgets: [{team: search, usd: "5000", action: block}]')
    sign_in(page, live_server.url, "eng1", PASSWORD)
    page.goto(f"{live_server.url}/jobs/new/")
    expect(page.get_by_label("Name", exact=True)).to_have_value("hello-gpu")
    type_spec(page, spec(8, more="max_duration: 10h\n"))
    expect(page.get_by_text("it waits until a lead of its team").first).to_be_visible()
    page.get_by_role("button", name="Submit").click()
    page.wait_for_url(re.compile(r"/jobs/\d+/$"))
    job, job_url = Job.objects.get(), page.url
    settle(job)
    expect(page.locator("#job-sentence")).to_contain_text("Waiting for approval by lead1")
    expect(page.get_by_role("link", name="Approve or decline")).to_have_count(0)

    page.goto("about:blank")
    sign_in(page, live_server.url, "lead2", PASSWORD)
    assert page.request.get(f"{job_url}approval/").status == 404

    page.goto("about:blank")
    sign_in(page, live_server.url, "lead1", PASSWORD)
    page.goto(job_url)
    page.get_by_role("link", name="Approve or decline").click()
    for fact in ("$24.00", "Up to $240.00", "64 GPUs, with 0 GPUs in use"):
        expect(page.locator("#price")).to_contain_text(fact)
    expect(page.locator("#budgets")).to_contain_text("of $5,000.00")
    page.get_by_label("Reason").fill("For the launch")
    page.get_by_label("Reason").press("Enter")  # decides nothing
    assert backend.launches == []
    page.get_by_role("button", name="Approve").click()
    page.wait_for_url(job_url)
    settle(job)
    backend.of(job).start()
    settle(job)
    expect(page.locator("#job-state")).to_contain_text(re.compile("running", re.I))
    expect(page.locator(".timeline")).to_contain_text("lead1 approved up to $24.00 an hour")
    page.goto("about:blank")
