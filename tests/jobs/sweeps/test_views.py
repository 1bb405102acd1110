import re
from html import unescape

import pytest

from jobs.states import State
from jobs.submit import submit
from jobs.sweeps.actions import submit_sweep
from jobs.views import listing
from tests.jobs.sweeps.support import end, jobs_of, started, sweep_text
from tests.support.fake_backend import spec_text

pytestmark = pytest.mark.usefixtures("backend")


def listed(client, query=""):
    return re.findall(r'<a id="((?:job|sweep)-\d+)"', client.get(f"/jobs/?{query}").text)


def test_the_list_shows_a_sweep_once_on_whichever_page(org, client, monkeypatch):
    before = submit(spec_text(), org.engineer)
    sweep = submit_sweep(sweep_text(), org.engineer)
    after = submit(spec_text(), org.engineer)
    client.force_login(org.teammate)
    assert listed(client) == [f"job-{after.pk}", f"sweep-{sweep.pk}", f"job-{before.pk}"]
    monkeypatch.setattr(listing, "PAGE_SIZE", 2)
    older = re.search(r'id="older" href="\?([^"]+)"', client.get("/jobs/").text)[1]
    assert listed(client, older) == [f"job-{before.pk}"]
    client.force_login(org.other_engineer)
    assert listed(client) == []


def test_a_filter_finds_a_sweep_by_any_of_its_jobs(org, client, backend):
    sweep = started(org.engineer, backend)
    first, second, *_ = jobs_of(sweep)
    end(backend, [first], State.FAILED)
    client.force_login(org.engineer)
    assert listed(client, "state=failed") == [f"job-{first.pk}"]
    end(backend, [second], State.FAILED)
    assert listed(client, "state=failed") == listed(client, "state=live") == [f"sweep-{sweep.pk}"]


def test_its_submitter_edits_a_copy_with_the_matrix_and_the_files(org, client):
    sweep = submit_sweep(sweep_text(), org.engineer, {"train.py": b"print(1)"})
    client.force_login(org.engineer)
    link = re.search(r'id="edit-copy" href="([^"]+)"', client.get(sweep.get_absolute_url()).text)[1]
    data = client.get(unescape(link)).context["data"]
    assert (data["state"]["text"], data["kept"]) == (sweep_text(), ["train.py"])


def test_the_team_sees_the_values_finance_none_and_nobody_a_secret(org, client):
    secret = "k3y-0f-the-first"
    sweep = submit_sweep(sweep_text(f"{{API_KEY: [{secret}], items: ['<b>value']}}"), org.engineer)
    for user in (org.engineer, org.teammate, org.admin, org.finance):
        client.force_login(user)
        page = client.get(sweep.get_absolute_url()).text
        assert ("&lt;b&gt;value" in page) == (user != org.finance)
        assert secret not in page + client.get(sweep.jobs.get().get_absolute_url()).text


def test_a_jobs_page_gives_its_own_values_to_the_team(org, client):
    job = jobs_of(submit_sweep(sweep_text(), org.engineer))[3]
    for user, shown in [(org.teammate, ["LR=0.10", "SEED=2"]), (org.finance, [])]:
        client.force_login(user)
        assert re.findall(r"<div>(\w+=.*?)</div>", client.get(job.get_absolute_url()).text) == shown
