import re
from datetime import UTC, datetime

import pytest

from costs import ledger
from gpuplatform.accounts.models import Organisation
from jobs.models import Job, Origin
from jobs.states import State
from jobs.views import listing
from tests.support.fake_backend import launched, work
from tests.support.organisation import make_attempt, make_job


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


def test_whoever_may_read_the_spec_is_offered_a_copy(job, org, client):
    for user in (org.engineer, org.teammate, org.finance):
        assert ("Edit a copy" in page(client, user, job.get_absolute_url())) is (user != org.finance)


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
    "query",
    [
        *("q=%00", "q=" + "9" * 40, "before=x", "before=" + "9" * 40, "state=x&team=%00"),
        *("until=x", "until=0001-01-01", "until=9999-12-31"),
    ],
)
def test_odd_filters_are_no_error(org, client, query):
    client.force_login(org.engineer)
    assert client.get(f"/jobs/?{query}").status_code == 200


def test_the_list_goes_back_to_a_day_of_the_organisations_zone(org, client):
    Organisation.objects.update_or_create(id=1, defaults={"timezone": "Asia/Tokyo"})
    before_midnight, _ = (
        make_job(org.engineer, org.ranking, created_at=datetime(2026, 3, 1, hour, tzinfo=UTC))
        for hour in (14, 15)
    )
    client.force_login(org.engineer)
    assert client.get("/jobs/?until=2026-03-01").context["jobs"] == [before_midnight]


@pytest.mark.parametrize(
    ("rates", "shown"),
    [([], "–"), (["3", "2"], "$10.00"), ([None], "Unpriced"), (["3", None], "at least $6.00")],
)
def test_the_list_shows_a_jobs_cost_and_never_takes_unknown_for_zero(org, client, rates, shown):
    job = make_job(org.engineer, org.ranking, State.SUCCEEDED if rates else State.QUEUED)
    for day, rate in enumerate(rates, 1):
        make_attempt(job, datetime(2026, 3, day, tzinfo=UTC), 2, rate)
    ledger.post([job.pk])
    cell = re.search(r'<td class="num">(.*?)</td>', page(client, org.engineer, "/jobs/"))[1]
    assert re.sub("<.*?>", "", cell) == shown


def test_the_list_takes_as_many_queries_for_many_jobs_as_for_few(org, client, django_assert_max_num_queries):
    jobs = [make_job(org.engineer, org.ranking, State.FAILED) for _ in range(30)]
    for job in jobs:
        make_attempt(job, datetime(2026, 3, 1, tzinfo=UTC), 1)
    ledger.post([job.pk for job in jobs])
    client.force_login(org.engineer)
    with django_assert_max_num_queries(20):
        assert client.get("/jobs/").text.count("$3.00") == 30


def test_an_admin_abandons_a_stuck_job_and_no_other(org, client):
    stuck, sound = (make_job(org.engineer, org.ranking, stuck=why) for why in ("forgotten", ""))
    assert "An admin can abandon it" in page(client, org.engineer, stuck.get_absolute_url())
    assert f"/jobs/{stuck.pk}/abandon/" in page(client, org.admin, stuck.get_absolute_url())
    assert "Only a job that is stuck" in client.post(f"/jobs/{sound.pk}/abandon/", {"reason": "Gone"}).text
    assert (
        "required"
        in client.post(f"/jobs/{stuck.pk}/abandon/", {"reason": " "}).context["form"].errors["reason"][0]
    )
    assert (
        "as it was stuck: Gone"
        in client.post(f"/jobs/{stuck.pk}/abandon/", {"reason": "Gone"}, follow=True).text
    )
    assert list(Job.objects.live()) == [sound]


def test_only_the_admin_of_an_installation_without_jobs_is_shown_the_first_steps(org, client):
    steps = "Set up your organisation"
    assert steps in page(client, org.admin, "/jobs/")
    assert steps not in page(client, org.engineer, "/jobs/")
    make_job(org.engineer, org.ranking)
    assert steps not in page(client, org.admin, "/jobs/")
    assert steps not in page(client, org.admin, "/jobs/?q=nothing")
