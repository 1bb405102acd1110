import pytest
from playwright.sync_api import expect

from jobs.backends.base import LogBatch
from jobs.logs.writer import Writer
from jobs.models import Job, Log
from tests.support.browser import sign_in
from tests.support.organisation import PASSWORD, make_job, make_organisation

pytestmark = pytest.mark.browser

OUTPUT = """\
</span></pre><img src=x onerror="document.title='ran'"><script>document.title='ran'</script>
<a href="javascript:document.title='ran'">here</a> <div id="job-head" hx-swap-oob="true">&amp;</div>
data:text/html,x file:///data ftp://files.test www.plain.test https://docs.test/a?b=1&c="onclick="x
"""
RUN = "http://wandb.test:8080/search/ranker/runs/91x64vpg"


def test_only_web_addresses_are_links_and_a_run_appears_as_it_is_printed(page, live_server, transactional_db):
    org = make_organisation()
    job = make_job(org.engineer, org.ranking, backend="skypilot", remote_name="train-1a2b", remote_id="42")
    writer = Writer(Log.objects.create(job=job))
    writer.add(LogBatch(OUTPUT, "1"))
    sign_in(page, live_server.url, "eng1", PASSWORD)
    page.goto(live_server.url + job.get_absolute_url())
    expect(page.locator("#tracked-runs")).to_be_hidden()

    more = f"{OUTPUT}wandb: 🚀 View run at {RUN}\n"
    writer.add(LogBatch(more, "2"))
    writer.save()
    run = page.get_by_role("link", name="W&B run 91x64vpg on wandb.test:8080")
    expect(run).to_have_attribute("href", RUN)
    log = page.locator("#log")
    assert log.text_content() == "".join(f"(train) {line}\n" for line in (OUTPUT + more).splitlines()) + "…"
    hrefs = log.locator("a").evaluate_all("links => links.map(link => link.href)")
    assert hrefs == ["https://docs.test/a?b=1&c=", "https://docs.test/a?b=1&c=", RUN]
    expect(log.locator(":not(span, a)")).to_have_count(0)
    assert page.title().startswith("train")

    Job.objects.update(remote_id="43")
    expect(page.locator("#skypilot pre")).to_have_text("sky jobs logs 43")
    page.goto("about:blank")
