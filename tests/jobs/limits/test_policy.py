from datetime import timedelta
from decimal import Decimal

import pytest

from gpuplatform.accounts.models import Organisation
from gpuplatform.accounts.orgfile.apply import apply_file
from jobs.catalog.models import Cluster
from jobs.limits.discovered import set_limits
from jobs.models import Job
from jobs.submit import preview, submit
from jobs.workers.discover import discover, server_cursor
from tests.support.fake_backend import launched, spec_text, work
from tests.support.kueue import OWNER, add_clusters, answer, call_body, post, refusal, task
from tests.support.scripted_skypilot import NOW

HOUR = timedelta(hours=1)


def test_a_job_without_limits_is_launched_as_before(org, backend):
    job = launched(org.engineer)
    assert (job.max_duration, job.max_cost) == (None, None)
    assert "config" not in backend.of(job).launch.task
    assert "gpuplatform_stop" not in backend.of(job).launch.task["run"]


def test_a_job_gets_the_default_for_what_it_does_not_name(org, backend):
    apply_file("limits: {max_duration: 7d, default_duration: 1d, max_cost: 900}")
    job = launched(org.engineer, more="max_duration: 2d\n")
    assert (job.max_duration, job.max_cost) == (48 * HOUR, 900)
    said = [each["message"] for each in job.decisions if each["policy"] == "limits"]
    assert said == ["It is stopped after 2d (max_duration) or $900.00 (max_cost by default)."]
    assert launched(org.engineer).max_duration == 24 * HOUR


def test_a_limit_above_the_ceiling_is_refused_on_its_line(org):
    apply_file("teams: [{name: search, limits: {max_duration: 7d}}]")
    [problem] = preview(spec_text(more="max_duration: 8d\n"), org.engineer).problems
    assert (problem.code, problem.line) == ("over_ceiling", 6)
    others = spec_text(owner="vision/detection", more="max_duration: 8d\n")
    assert not preview(others, org.other_engineer).problems


def test_a_queued_job_runs_under_a_ceiling_that_came_down(org, backend):
    job = submit(spec_text(more="max_duration: 8d\n"), org.engineer)
    apply_file("limits: {max_duration: 1h}")
    work(job)
    assert (job.state, job.max_duration) == ("provisioning", HOUR)


def test_a_job_with_a_max_cost_goes_only_where_the_price_is_known(org):
    org.local.gpu_types.update(usd_per_gpu_hour=None)
    assert not preview(spec_text(more="max_duration: 1h\n"), org.engineer).problems
    [problem] = preview(spec_text(more="max_cost: 5\n"), org.engineer).problems
    assert (problem.code, problem.line) == ("unpriced", 6)


def test_sky_takes_them_as_labels_and_discovery_reads_our_answer(org):
    add_clusters()
    apply_file("limits: {max_cost: 12.5}")
    governed = answer(task({"labels": OWNER | {"max_duration": "1.5 hours"}}))
    labels = governed["resources"]["labels"]
    assert (labels["max_duration"], labels["max_cost"]) == ("1h30m", "x___12_2e5")
    assert answer(governed) == governed
    apply_file("limits: {}")
    job = Job(labels=dict(labels))
    set_limits(job, labels, is_live=True)
    assert (job.max_duration, job.max_cost) == (1.5 * HOUR, Decimal("12.5"))


@pytest.mark.parametrize(
    ("label", "said"), [("10", "max_duration: '10' has no unit"), ("8d", "above the ceiling of 7d")]
)
def test_sky_hears_of_a_wrong_limit_in_the_terminal(org, label, said):
    add_clusters()
    apply_file("limits: {max_duration: 7d}")
    assert said in refusal(task({"labels": OWNER | {"max_duration": label}}))


def test_a_pipelines_later_tasks_get_the_first_ones_limits_and_can_name_no_others(org):
    add_clusters()
    apply_file("limits: {default_duration: 1h}")
    call = {"kind": "jobs.launch", "group_id": "one"}
    answer(task({"labels": OWNER | {"max_duration": "9h"}}), **call)
    second = answer(task(), **call)
    assert (second["resources"]["labels"]["max_duration"], "hooks" in second["config"]) == ("9h", True)
    for key, label in (("max_duration", "2h"), ("max_cost", "5")):
        answer(task(), **call)
        said = refusal(task({"labels": OWNER | {key: label}}), **call)
        assert f"write {key} as a label of the first" in said


@pytest.mark.parametrize("call", [{"kind": "serve.up"}, {"kind": "jobs.launch", "in_pool": True}])
def test_a_service_or_a_job_in_a_pool_has_no_limit_and_says_so(org, call):
    add_clusters()
    assert "max_duration" not in post(call_body(task(), **call)).text
    apply_file("limits: {max_duration: 7d}")
    said = post(call_body(task(), **call)).text
    assert ("will not stop it" in said, "SIGTERM" in said) == (True, False)
    assert "max_duration" not in answer(task(), **call)["resources"]["labels"]
    assert "takes no max_duration" in refusal(task({"labels": OWNER | {"max_cost": "5"}}), **call)


def test_a_discovered_job_in_a_pool_gets_no_limit_to_reserve_by(org, scripted):
    apply_file("limits: {max_cost: 500}")
    cursor = server_cursor()
    cursor.connected_at -= 2 * HOUR
    cursor.save()
    scripted.add_job("pooled", pool="workers")
    scripted.add_job("alone")
    discover()
    assert dict(Job.objects.values_list("name", "max_cost")) == {"pooled": None, "alone": 500}


@pytest.mark.parametrize(
    ("age", "mode", "labels", "hours"),
    [
        (-60, "enforce", {"max_duration": "2h"}, 2),
        (-60, "enforce", {"max_duration": "99h"}, 5),
        (-60, "enforce", {"max_duration": "soon"}, 3),
        (-60, "warn", {}, None),
        (3600, "enforce", {"max_duration": "2h"}, None),  # It predates the platform.
    ],
)
def test_a_discovered_cluster_gets_its_limit(org, scripted, age, mode, labels, hours):
    Cluster.objects.create(name="lab", infra="slurm/lab")
    apply_file("limits: {max_duration: 5h, default_duration: 3h}")
    Organisation.objects.update(sky_launch_mode=mode)
    cursor = server_cursor()
    cursor.connected_at = cursor.connected_at.fromtimestamp(NOW - 600, cursor.connected_at.tzinfo)
    cursor.save()
    scripted.add_cluster("box", (NOW - 600 - age, None), labels=labels)
    discover()
    assert Job.objects.get().max_duration == (hours and hours * HOUR)
