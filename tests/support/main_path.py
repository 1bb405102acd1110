"""The main job, in Chromium, on whatever runs the stack's jobs."""

import csv
import re
from decimal import Decimal
from pathlib import Path
from uuid import uuid4

from playwright.sync_api import expect

from gpuplatform.core.money import dollars
from tests.support.browser import sign_in
from tests.support.follow import PATIENCE_SECONDS, Followed
from tests.support.submit_page import submit_spec

SPEC = """\
name: main-path
labels:
  showback_cost_owner_ref: {cost_owner}
resources:
  accelerators: {gpu}:1
run: |
  echo "the answer is $((6 * 7))"
  until [ -e {may_end} ]; do sleep 1; done
  echo "all done"
{more}
"""
SLOW = {"timeout": PATIENCE_SECONDS * 1000}


def walk_the_main_path(
    page, stack, login, cost_owner, usd_per_gpu_hour, shared, seen_at=None, gpu="H100", more=""
):
    """`shared` is a folder that the job sees too, as `seen_at` if not under the same path."""
    may_end = shared / f"may-end-{uuid4()}"
    spec = SPEC.format(
        cost_owner=cost_owner, may_end=Path(seen_at or shared, may_end.name), gpu=gpu, more=more
    )
    sign_in(page, stack.url, *login)
    submit_spec(page, stack.url, spec)
    job = Followed(stack, stack.api(login[0]), int(re.search(r"/jobs/(\d+)/", page.url)[1]))

    try:
        expect(page.locator("#log")).to_contain_text("(main-path) the answer is 42", **SLOW)
        expect(page.locator("#job-state")).to_have_text("running", ignore_case=True, **SLOW)
    finally:
        may_end.touch()
    expect(page.locator("#job-state")).to_have_text("succeeded", ignore_case=True, **SLOW)
    expect(page.locator("#log")).to_contain_text("(main-path) all done", **SLOW)

    job.assert_billed(usd_per_gpu_hour, cost_owner)
    usd = Decimal(job.cost_record()["total_usd"])
    page.goto(f"{stack.url}/costs/teams/{cost_owner.partition('/')[0]}/")
    with page.expect_download() as download:
        page.get_by_role("link", name="Download CSV").click()
    # The team's page lists only its costliest jobs, and the SkyPilot server may have run dearer ones.
    page.get_by_role("link", name="All cost records").click()
    expect(page.get_by_role("row").filter(has=page.locator(f'a[href="/jobs/{job.id}/"]'))).to_contain_text(
        dollars(usd)
    )
    rows = csv.DictReader(Path(download.value.path()).read_text("utf-8-sig").splitlines())
    (row,) = (row for row in rows if row["job_id"] == str(job.id))
    assert (row["name"], row["user"], row["cost_owner"]) == ("main-path", login[0], cost_owner)
    assert (Decimal(row["total_usd"]), Decimal(row["usd_per_gpu_hour"])) == (usd, Decimal(usd_per_gpu_hour))
    return job
