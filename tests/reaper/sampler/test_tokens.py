import json
from dataclasses import replace
from datetime import timedelta

import pytest
import time_machine
from django.utils import timezone

from jobs.catalog.placement import Offer, Placement
from jobs.models import Kind, Origin
from jobs.policy.base import Option, Plan, Stage, Submission
from jobs.spec.model import Request, Spec
from jobs.states import State
from reaper.models import ReadingBlock
from reaper.readings import store
from reaper.sampler.policy import SamplerPolicy
from reaper.sampler.tokens import VARIABLE, Token
from tests.support.fake_backend import launched, spec_text
from tests.support.gpus import T0, at, watch_of
from tests.support.organisation import api_as, make_job, make_task


@pytest.fixture
def report(client):
    def post(token, cluster="", cloud="AWS", **said):
        said = {"node": "n", "readings": "0, GPU-a, 5, 70, 700", **said}
        said["cluster"] = json.dumps({"cluster_name": cluster, "cloud": cloud})
        return client.post("/api/v1/reaper/readings/", said, headers={"Authorization": f"Bearer {token}"})

    return post


def reported_for():
    return set(ReadingBlock.objects.values_list("job", flat=True))


def plan_on(*clouds, gpus=1):
    offers = [Offer(Placement(cloud, accelerator="H100", gpus_per_node=gpus), cloud) for cloud in clouds]
    return Plan(Spec("train", "true"), options=tuple(Option(offer, Request()) for offer in offers))


def discovered(user, org, **fields):
    return make_job(user, org.ranking, origin=Origin.DISCOVERED, **fields)


def test_a_token_reports_for_its_own_job_only_and_opens_nothing_else(org, backend, report, client):
    own, other = launched(org.engineer), launched(org.engineer)
    token = backend.of(own).launch.task["secrets"][VARIABLE]
    assert report(token, cluster=other.remote_name, managed_job=other.remote_id).text == "60"
    assert reported_for() == {own.pk}
    assert client.get("/api/v1/jobs/", headers={"Authorization": f"Bearer {token}"}).status_code == 401


def test_a_report_goes_to_the_task_whose_cluster_sent_it(org, backend, report):
    job = launched(org.engineer)
    for name in ("trainer", "evaluator"):
        make_task(job, name, org.ranking, remote_name=f"{name}-7")
    token = backend.of(job).launch.task["secrets"][VARIABLE]
    assert report(token, cluster="unheard-of-7").status_code == 202
    assert report(token, cluster="evaluator-7").status_code == 200
    assert ReadingBlock.objects.get().task.name == "evaluator"


def test_a_late_report_is_dated_by_its_age(org, backend, report):
    job = launched(org.engineer)
    token = backend.of(job).launch.task["secrets"][VARIABLE]
    with time_machine.travel(at(10), tick=False):
        replies = [report(token, age=age).text for age in ("0", "540", "-60", "9" * 30, "soon")]
    assert replies == ["60"] * 5
    assert store.load_one(job.pk, T0, T0 + 600)["GPU 0"].use.times.tolist() == [T0 + 60, T0 + 600]


def test_no_preview_page_or_reply_holds_a_token(org, backend, client):
    preview = api_as(org.engineer).post("/api/v1/jobs/preview/", {"spec": spec_text()}).json()
    assert "nvidia-smi" in preview["task"]["run"]
    assert VARIABLE not in {**preview["task"].get("secrets", {}), **preview["task"].get("envs", {})}
    job = launched(org.engineer)
    token = backend.of(job).launch.task["secrets"][VARIABLE]
    client.force_login(org.teammate)
    assert token not in client.get(job.get_absolute_url()).text
    assert token not in api_as(org.teammate).get(f"/api/v1/jobs/{job.pk}/").text


@pytest.mark.parametrize("token", ["", "nonsense", "a:b", "é:é"])
def test_a_bad_token_is_told_to_stop(org, report, token):
    assert (report(token).status_code, report(token).text) == (401, "stop")


def test_the_sampler_of_an_ended_job_is_told_to_stop(org, report):
    make_job(org.engineer, org.ranking, State.CANCELLED, remote_name="done-1")
    assert report(Token(org.engineer.pk, "done-1").signed()).text == "stop"
    assert reported_for() == set()


def test_a_sampler_that_lands_on_kubernetes_is_told_to_stop(org, report):
    make_job(org.engineer, org.ranking, remote_name="a-1")
    assert report(Token(org.engineer.pk, "a-1").signed(), cloud="Kubernetes").text == "stop"
    assert reported_for() == set()


def test_a_report_without_readings_stores_none_and_says_why(org, report):
    job = make_job(org.engineer, org.ranking, remote_name="a-1")
    token = Token(org.engineer.pk, "a-1").signed()
    assert report(token, readings="0, GPU-a, [N/A], 1, 1\0", node="\0" * 500).status_code == 200
    assert reported_for() == set()
    assert "MIG" in watch_of(job).sampler_note
    assert report(token, readings="x" * 300_000).status_code == 413


def test_a_sky_launch_token_waits_for_its_cluster_and_takes_no_other(org, report):
    token = Token.for_sky(org.engineer.pk, "mine").signed()
    discovered(org.engineer, org, kind=Kind.CLUSTER, remote_name="other")
    discovered(org.teammate, org, kind=Kind.CLUSTER, remote_name="mine")
    assert report(token, cluster="other").status_code == 202
    job = discovered(org.engineer, org, kind=Kind.CLUSTER, remote_name="mine")
    report(token, cluster="other")
    assert reported_for() == {job.pk}


def test_a_managed_jobs_token_reports_for_the_jobs_of_its_own_launch(org, report):
    token = Token.for_sky(org.engineer.pk, "").signed()
    discovered(org.engineer, org, remote_id="6", created_at=timezone.now() - timedelta(hours=1))
    discovered(org.teammate, org, remote_id="7")
    own = [discovered(org.engineer, org, remote_id=number, name="sweep") for number in "89"]
    discovered(org.engineer, org, remote_id="1", name="another")
    discovered(org.engineer, org, remote_id="2", name="sweep", created_at=timezone.now() + timedelta(hours=1))
    assert [number for number in "678912" if report(token, managed_job=number).status_code == 200] == [
        "8",
        "9",
    ]
    assert reported_for() == {job.pk for job in own}


def test_each_replica_of_a_service_is_measured_by_itself(org, report):
    token = Token.for_sky(org.engineer.pk, "").signed()
    replicas = {"chat-1": True, "chat-2": True, "chat-3": False, "search-1": True}
    jobs = [
        discovered(org.engineer, org, kind=Kind.CLUSTER, name=name, remote_name=name, is_replica=is_replica)
        for name, is_replica in replicas.items()
    ]
    assert [report(token, cluster=name).status_code for name in [*replicas, "chat-4"]] == [
        200,
        200,
        202,
        202,
        202,
    ]
    assert reported_for() == {jobs[0].pk, jobs[1].pk}


@pytest.mark.parametrize(("stage", "from_sky"), [(Stage.DISPATCH, False), (Stage.ADMISSION, True)])
def test_the_policy_changes_nothing_the_second_time(org, stage, from_sky):
    submission = Submission(org.engineer, stage, from_sky, "train-1")
    once = SamplerPolicy().apply(plan_on("aws"), submission).plan
    assert SamplerPolicy().apply(once, submission).plan == once
    as_another = SamplerPolicy().apply(once, replace(submission, user=org.teammate)).plan
    assert Token.read(as_another.spec.secrets[VARIABLE]).user_id == org.teammate.pk


def test_cpu_jobs_and_kubernetes_get_no_sampler_but_fallbacks_share_one(org):
    def outcome(plan):
        return SamplerPolicy().apply(plan, Submission(org.engineer))

    assert outcome(plan_on("aws", gpus=0)) is None
    assert outcome(plan_on("k8s")).plan is None
    first, second = outcome(plan_on("k8s", "aws")).plan.options
    assert first.before_run == second.before_run != {}
