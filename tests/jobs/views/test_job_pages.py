import re

import pytest

from jobs.models import Job, Origin
from jobs.states import State
from jobs.views import listing
from tests.support.fake_backend import launched, work
from tests.support.organisation import make_job


@pytest.fixture
def job(org, backend):
    job = launched(org.engineer, more="envs: {HF_TOKEN: abcdef123456, MODEL: private-model}\n")
    backend.of(job).start()
    backend.of(job).output = "<b>loss</b> 0.3\n"
    work(job)
    return job


def page(client, user, url):
    client.force_login(user)
    return client.get(url).text


def test_env_values_show_only_to_the_submitter_and_secrets_to_nobody(job, org, client):
    for user in (org.engineer, org.teammate, org.lead, org.admin, org.finance):
        html = page(client, user, job.get_absolute_url())
        assert "abcdef123456" not in html
        assert ("private-model" in html) is (user == org.engineer)


def test_the_log_is_text_and_finance_sees_neither_log_nor_spec(job, org, client):
    assert "(train) &lt;b&gt;loss&lt;/b&gt; 0.3" in page(client, org.teammate, job.get_absolute_url())
    html = page(client, org.finance, job.get_absolute_url())
    assert "Running on local." in html
    assert "loss" not in html
    assert "echo hello" not in html


def test_the_log_of_a_job_started_with_sky_is_its_submitters_alone(job, org, client):
    Job.objects.update(origin=Origin.DISCOVERED)
    assert "loss" in page(client, org.engineer, job.get_absolute_url())
    assert "loss" not in page(client, org.admin, job.get_absolute_url())


def test_the_log_downloads(job, org, client):
    client.force_login(org.engineer)
    reply = client.get(f"/jobs/{job.pk}/log/")
    assert reply["Content-Disposition"] == f'attachment; filename="train-{job.pk}.log"'
    assert reply.getvalue() == b"(train) <b>loss</b> 0.3\n"


def test_a_double_click_on_run_again_makes_one_job(job, org, client):
    client.force_login(org.engineer)
    urls = {client.post(f"/jobs/{job.pk}/run-again/", {"key": "click"}).url for _ in range(2)}
    again = Job.objects.exclude(pk=job.pk).get()
    assert urls == {again.get_absolute_url()}
    assert again.spec_text == job.spec_text


def test_paging_shows_every_job_once(org, client, monkeypatch):
    monkeypatch.setattr(listing, "PAGE_SIZE", 2)
    first = make_job(org.engineer, org.ranking, State.FAILED)
    made = [first, *(make_job(org.engineer, org.ranking, created_at=first.created_at) for _ in range(4))]
    seen, query = [], ""
    while query is not None:
        html = page(client, org.lead, f"/jobs/{query}")
        seen += map(int, re.findall(r'id="job-(\d+)"', html))
        query = (older := re.search(r'id="older" href="([^"]+)"', html)) and older[1]
    assert seen == [job.pk for job in reversed(made)]


@pytest.mark.parametrize(
    "query", ["q=%00", "q=" + "9" * 40, "before=x", "before=" + "9" * 40, "state=x&team=%00"]
)
def test_odd_filters_are_no_error(org, client, query):
    client.force_login(org.engineer)
    assert client.get(f"/jobs/?{query}").status_code == 200
