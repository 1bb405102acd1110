import json
import re
from html import unescape

import pytest
import time_machine

from gpuplatform.accounts.models import AuditEvent
from reaper.models import ReaperSettings, TeamRule
from reaper.rules.rule import Rule
from reaper.team_rules import TeamRules
from tests.support.forms import version_in
from tests.support.gpus import at, gpu_job, is_stopped, record, sweep_at, watch_of
from tests.support.organisation import api_as, make_attempt

RULE = {"mode": "stop", "threshold": 20, "window_minutes": 60, "grace_minutes": 15, "startup_minutes": 30}


@pytest.fixture(autouse=True)
def a_while_in():
    with time_machine.travel(at(95), tick=False):
        yield


@pytest.fixture
def jobs(org):
    made = {
        "cheap": gpu_job(org, 0),
        "dear": gpu_job(org, 1, 2, 3, name="<i>dear</i>"),
        "partial": gpu_job(org, 90, 0),
        "hung": gpu_job(org, 100, power=15),
        "unknown": gpu_job(org),
        "busy": gpu_job(org, 90),
        "theirs": gpu_job(org, 0, 0, user=org.other_engineer, owner=org.detection),
    }
    sweep_at(90)
    return made


def page_for(client, user, path="/reaper/"):
    client.force_login(user)
    return client.get(path)


def listed(page, jobs):
    names = {str(job.pk): name for name, job in jobs.items()}
    return [names[pk] for pk in re.findall(r'id="watch-(\d+)"', page)]


def test_idle_jobs_are_ranked_by_waste_and_the_others_stand_apart(org, jobs, client):
    page = page_for(client, org.engineer).text
    assert listed(page, jobs) == ["dear", "cheap", "hung", "partial", "unknown"]
    assert "$12.00" in page
    assert "Stops in 10m 00s" in page
    assert "<i>" not in page
    assert listed(page_for(client, org.admin).text, jobs)[:3] == ["dear", "theirs", "cheap"]
    assert listed(page_for(client, org.admin, "/reaper/?team=vision").text, jobs) == ["theirs"]
    assert listed(page_for(client, org.engineer, "/reaper/?team=vision%00").text, jobs) == []


@pytest.mark.parametrize(("who", "status"), [("other_engineer", 404), ("teammate", 403), ("finance", 403)])
def test_only_those_who_may_stop_a_job_may_snooze_or_stop_it(org, jobs, client, who, status):
    job, user, snooze = jobs["cheap"], getattr(org, who), {"hours": 1, "reason": "x"}
    assert f"stop-{job.pk}" not in page_for(client, user).text
    for action in ("snooze", "stop", "end-snooze"):
        assert client.post(f"/reaper/jobs/{job.pk}/{action}/", snooze).status_code == status
    for action in ("snooze", "stop"):
        assert api_as(user).post(f"/api/v1/reaper/idle/{job.pk}/{action}/", snooze).status_code == status
    assert (watch_of(job).snoozed_until, is_stopped(job)) == (None, False)


@pytest.mark.parametrize(
    ("form", "field"),
    [({"hours": 4}, "reason"), ({"hours": 99, "reason": "x"}, "hours"), ({"reason": "x"}, "hours")],
)
def test_a_snooze_needs_a_reason_and_a_limited_time(org, jobs, client, form, field):
    client.force_login(org.engineer)
    assert list(client.post(f"/reaper/jobs/{jobs['cheap'].pk}/snooze/", form).context["form"].errors) == [
        field
    ]
    reply = api_as(org.engineer).post(f"/api/v1/reaper/idle/{jobs['cheap'].pk}/snooze/", form)
    assert (reply.status_code, reply.json()["errors"][0]["field"]) == (400, field)


def test_a_button_leads_back_to_our_own_pages_only(org, jobs, client):
    client.force_login(org.engineer)
    path = f"/reaper/jobs/{jobs['cheap'].pk}/end-snooze/?next="
    assert client.post(f"{path}/jobs/").url == "/jobs/"
    assert client.post(f"{path}//elsewhere.invalid/").url == "/reaper/"


def test_the_api_lists_snoozes_and_stops(org, jobs):
    api, job = api_as(org.lead), jobs["dear"]
    first = api.get("/api/v1/reaper/idle/?limit=1").json()
    [row] = first["results"]
    assert (row["job_id"], row["wasted_usd_per_hour"], row["stop_at"]) == (
        job.pk,
        "9.00",
        "2026-03-14T10:45:00Z",
    )
    assert [row["job_id"] for row in api.get(first["next"]).json()["results"]] == [jobs["cheap"].pk]
    assert len(api.get("/api/v1/reaper/idle/?condition=any").json()["results"]) == 6
    assert api.get("/api/v1/reaper/idle/?condition=asleep").status_code == 400

    path = f"/api/v1/reaper/idle/{job.pk}/"
    assert api.post(f"{path}snooze/", {"hours": 2, "reason": "debugging"}).json()["stop_at"] is None
    assert api.delete(f"{path}snooze/").status_code == 204
    assert api.get(path).json()["snoozed_until"] is None
    assert api.post(f"{path}stop/").json()["stop_reason"] == "idle"
    [stop] = api.get("/api/v1/reaper/stops/").json()["results"]
    assert (stop["by"], stop["usd_per_hour"], len(stop["evidence"]["gpus"])) == ("lead1", "9.00", 3)


def test_the_history_shows_a_teams_own_stops_with_the_spend_that_they_ended(org, jobs, client):
    sweep_at(105)
    page = page_for(client, org.other_engineer, "/reaper/history/?page=x").text
    assert page.count("by the reaper") == 1
    assert "$6.00" in page


def try_and_save(client, tried, **changed):
    trial = client.get("/reaper/rule/", {"team": "search", **tried})
    hidden = version_in(trial) | version_in(trial, "trial_token")
    return client.post("/reaper/rule/?team=search", tried | hidden | changed, follow=True)


def test_values_that_were_not_tried_get_their_trial_and_are_not_saved(org, client):
    client.force_login(org.admin)
    page = try_and_save(client, {"mode": "", "threshold": 10}, threshold=90)
    assert "Nothing was saved" in page.text
    assert (page.context["tried"].threshold, page.context["team"]) == (90, org.search)
    client.post("/reaper/rule/", RULE | {"threshold": 90})
    assert (TeamRules.saved().default, TeamRules.saved().overrides) == (Rule(), {})


def test_a_rule_that_someone_else_saved_meanwhile_is_not_overwritten(org, client):
    client.force_login(org.admin)
    trial = client.get("/reaper/rule/", RULE)
    ReaperSettings.objects.update(mode="warn")
    reply = client.post("/reaper/rule/", RULE | version_in(trial) | version_in(trial, "trial_token"))
    assert "Changed meanwhile to: Only warn" in reply.text
    assert TeamRules.saved().default.mode == "warn"


def test_a_teams_first_rule_does_not_overwrite_one_that_was_saved_meanwhile(org, client):
    client.force_login(org.admin)
    tried = {"mode": "", "threshold": 10}
    trial = client.get("/reaper/rule/", {"team": "search", **tried})
    TeamRule.objects.create(team=org.search, mode="warn")
    client.post("/reaper/rule/?team=search", tried | version_in(trial) | version_in(trial, "trial_token"))
    assert TeamRules.saved().overrides == {org.search.pk: {"mode": "warn"}}


def test_a_rule_is_tried_on_the_last_week_and_only_then_saved(org, client):
    with time_machine.travel(at(300), tick=False):
        cut_off = gpu_job(org, lambda m: 30 if m < 200 else 90, minutes=300)
        gpu_job(org, 90, minutes=300)
        gpu_job(org, 30, minutes=300, is_dev=True)
        gpu_job(org, 30, minutes=300, priority="emergency")
        client.force_login(org.admin)
        assert client.get("/reaper/rule/", RULE).context["trial"].stops == []
        trial = client.get("/reaper/rule/", RULE | {"threshold": 40}).context["trial"]
        [stop] = trial.stops
        assert (stop.attempt.job, stop.at, stop.busy_again) == (cut_off, at(105), True)
        assert (trial.warned_jobs, trial.measured_jobs) == (2, 4)
        assert TeamRules.saved().default == Rule()
        assert not is_stopped(cut_off)

        try_and_save(client, {"mode": "", "threshold": 40})
        assert (TeamRules.saved().of(org.search.pk), TeamRules.saved().default) == (
            Rule(threshold=40),
            Rule(),
        )
        assert AuditEvent.objects.get(action="reaper.rule").detail == {"was": {}, "now": {"threshold": 40}}
        try_and_save(client, {"mode": ""})
        assert TeamRules.saved().overrides == {}


def test_the_page_states_the_rule_that_holds_for_the_viewers_team(org, client):
    TeamRule.objects.create(team=org.search, threshold=35)
    assert "stays under 35%" in page_for(client, org.lead).text
    everyone = page_for(client, org.admin).text
    assert "stays under 20%" in everyone
    assert 'Another rule holds for <a href="?team=search">search</a>.' in everyone


def test_only_admins_set_the_rule_and_only_to_sane_values(org, client):
    client.force_login(org.lead)
    assert client.post("/reaper/rule/", RULE | {"mode": "off"}).status_code == 403
    client.force_login(org.admin)
    for bad in ({"threshold": "nan"}, {"window_minutes": 0}, {"grace_minutes": "1e99"}, {"mode": "\0"}):
        assert list(client.post("/reaper/rule/", RULE | bad).context["form"].errors) == list(bad)
    assert TeamRules.saved().default == Rule()


def figure_of(client, user, job):
    panel = page_for(client, user, f"/reaper/jobs/{job.pk}/panel/").text
    return json.loads(unescape(re.search(r'data-figure="([^"]*)"', panel)[1]))


def test_the_job_page_draws_attempts_use_and_dollars_on_one_time_axis(org, client):
    job = gpu_job(org, 80, lambda m: None if 20 < m < 30 else 10, minutes=95, attempt={"hours": 0.5})
    make_attempt(job, at(35), usd_per_hour="10")
    bars, dollars, *lines = figure_of(client, org.engineer, job)["data"]
    assert not any("xaxis" in trace for trace in (bars, dollars, *lines))
    assert (bars["base"][1], bars["x"]) == ("2026-03-14 09:35:00", [1_800_000, 3_600_000])
    assert dollars["y"] == [0, 3, 3, 13]
    assert [(line["name"], set(line["y"])) for line in lines] == [("GPU 0", {80}), ("GPU 1", {10, None})]
    assert page_for(client, org.other_engineer, f"/reaper/jobs/{job.pk}/panel/").status_code == 404


def test_a_job_of_a_second_gets_an_axis_of_whole_seconds(org, client):
    job = gpu_job(org, attempt={"hours": 1 / 3600})
    axis = figure_of(client, org.engineer, job)["layout"]["xaxis"]
    assert axis["range"] == ["2026-03-14 09:00:00", "2026-03-14 09:00:10"]


def test_a_long_job_on_two_nodes_has_an_averaged_line_for_each_gpu(org, client):
    with time_machine.travel(at(1500), tick=False):
        job = gpu_job(org, *[lambda m: 0 if m % 5 == 0 else 100] * 8, gpus=9, minutes=1500)
        record(job, 0, minutes=1500, node="worker")
        *ours, theirs = figure_of(client, org.engineer, job)["data"][2:]
    assert [set(line["y"]) for line in ours] == [{80}] * 8
    assert (theirs["name"], set(theirs["y"]), len(theirs["y"])) == ("worker GPU 0", {0}, 300)
