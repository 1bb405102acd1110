"""Pipelines and job groups, from what a SkyPilot server reports of them."""

from decimal import Decimal

import pytest
import yaml

from costs import ledger
from gpuplatform.accounts.models import Membership
from jobs.catalog.models import Cluster
from jobs.lifecycle import has_changes
from jobs.models import Job
from jobs.spec.labels import encode_label
from jobs.spec.model import COST_OWNER_LABEL
from jobs.states import State
from tests.jobs.workers.test_discover import HOUR, rounds
from tests.support.organisation import api_as, make_attempt, make_job
from tests.support.scripted_skypilot import NOW

RANKING, DETECTION = (
    {COST_OWNER_LABEL: encode_label(name)} for name in ("search/ranking", "vision/detection")
)


@pytest.fixture(autouse=True)
def lab(org):
    cluster = Cluster.objects.create(name="lab", infra="slurm/lab")
    cluster.gpu_types.create(accelerator="H100", usd_per_gpu_hour=Decimal(2))
    Membership.objects.create(user=org.engineer, team=org.vision)


def add_group(scripted):
    """The helper got its Pod an hour after the trainer, and both run."""
    trainer, helper = scripted.add_tasks("group", "trainer", "helper", start_at=NOW - HOUR)
    trainer.update(is_primary_in_job_group=True, cluster_name_on_cloud="trainer-1-ab")
    helper.update(is_primary_in_job_group=False, cluster_name_on_cloud="helper-1-ab")
    scripted.add_cluster("trainer-1", (NOW - 2 * HOUR, None), labels=RANKING)
    scripted.add_cluster("helper-1", (NOW - HOUR, None), labels=DETECTION).update(accelerators=None)
    return trainer, helper


def add_pipeline(scripted):
    first, second = scripted.add_tasks("pipe", "prepare", "train")
    second["status"] = "PENDING"
    cluster = scripted.add_cluster("prepare-1", (NOW - 2 * HOUR, None), labels=RANKING)

    def go_on():
        first.update(status="SUCCEEDED", end_at=NOW - HOUR)
        second["status"] = "RUNNING"
        cluster["usage_intervals"][0][1] = NOW - HOUR
        scripted.add_cluster("train-1", (NOW - HOUR, None), labels=DETECTION)

    return go_on


def tasks_of(job):
    return [(task.name, task.state, task.cost_owner) for task in job.tasks.all()]


def running(job):
    return [attempt.task.name for attempt in job.attempts.filter(ended_at=None)]


def test_a_groups_trainer_keeps_its_attempt_and_gpus_when_a_helper_starts(scripted, org):
    add_group(scripted)
    rounds()
    job = Job.objects.get()
    assert tasks_of(job) == [("trainer", "running", org.ranking), ("helper", "running", org.detection)]
    assert (running(job), job.gpus, job.accelerator) == (["trainer", "helper"], 1, "H100")
    assert [task.name_on_cloud for task in job.tasks.all()] == ["trainer-1-ab", "helper-1-ab"]
    assert not has_changes(job, job.attempts.all(), scripted.backend.observe([job.ref])[job.remote_name])


def test_one_members_recovery_leaves_the_others_attempt_alone(scripted):
    _, helper = add_group(scripted)
    rounds()
    helper["status"] = "RECOVERING"
    scripted.clusters[1]["usage_intervals"][0][1] = NOW - 60
    rounds()
    job = Job.objects.get()
    assert (job.state, running(job)) == (State.RUNNING, ["trainer"])
    assert [task.state for task in job.tasks.all()] == [State.RUNNING, State.RECOVERING]
    assert [attempt.estimated for attempt in job.attempts.all()] == [False, True]


def test_an_ended_group_shows_the_gpus_that_it_held_at_once(scripted):
    tasks = add_group(scripted)
    scripted.clusters[1]["accelerators"] = "{'H100': 4}"
    for task, cluster, status in zip(tasks, scripted.clusters, ("SUCCEEDED", "CANCELLED"), strict=True):
        task.update(status=status, schedule_state="DONE", end_at=NOW - 60)
        cluster["usage_intervals"][0][1] = NOW - 60
    rounds()
    job = Job.objects.get()
    assert (job.state, job.gpus, running(job)) == (State.SUCCEEDED, 5, [])


def test_a_stage_gets_its_own_owner_when_its_turn_comes(scripted, org):
    go_on = add_pipeline(scripted)
    rounds()
    job = Job.objects.get()
    assert tasks_of(job) == [("prepare", "running", org.ranking), ("train", "queued", None)]
    go_on()
    rounds()
    assert tasks_of(job) == [("prepare", "succeeded", org.ranking), ("train", "running", org.detection)]
    assert running(job) == ["train"]
    assert Job.objects.visible_to(org.other_lead).get() == job
    ledger.post_due()
    assert {(entry.attempt.task.name, entry.cost_owner) for entry in job.entries.all()} == {
        ("prepare", org.ranking),
        ("train", org.detection),
    }
    assert job.events.filter(message__startswith="Attempt 2 (train) got 1 × H100").exists()


def test_a_stage_with_a_strangers_label_is_unattributed(scripted, org):
    Membership.objects.filter(user=org.engineer, team=org.vision).delete()
    add_pipeline(scripted)()
    rounds()
    job = Job.objects.get()
    assert [task.cost_owner for task in job.tasks.all()] == [org.ranking, None]
    assert job.warnings == ["Unattributed: its label names vision/detection, but eng1 is not in that team."]


def test_without_the_clusters_history_the_owners_come_from_the_yaml(scripted, org):
    documents = [{"name": "pipe"}, {"run": "true"}, {"resources": {"labels": DETECTION}}]
    ended = {"status": "SUCCEEDED", "schedule_state": "DONE", "start_at": NOW - HOUR, "end_at": NOW - 60}
    scripted.add_tasks("pipe", "prepare", "train", user_yaml=yaml.safe_dump_all(documents), **ended)
    rounds()
    job = Job.objects.get()
    assert [attempt.task.cost_owner for attempt in job.attempts.all()] == [None, org.detection]


def test_stages_whose_clusters_share_a_name_are_told_apart(scripted):
    first, _ = scripted.add_tasks("pipe", "a_b", "a-b")
    first.update(status="SUCCEEDED", end_at=NOW - HOUR)
    scripted.add_cluster("a-b-1", (NOW - 2 * HOUR, NOW - HOUR))
    scripted.add_cluster("a-b-1", (NOW - 60, None))
    rounds()
    assert [attempt.task.name for attempt in Job.objects.get().attempts.all()] == ["a_b", "a-b"]


def test_a_live_group_that_was_stored_without_tasks_gets_them_and_its_trainer_back(scripted, org):
    add_group(scripted)
    rounds()
    job = Job.objects.get()
    job.attempts.update(task=None)
    job.tasks.all().delete()
    job.attempts.filter(number=1).update(ended_at=job.attempts.last().started_at, estimated=True)
    Job.objects.update(gpus=0)
    rounds()
    job.refresh_from_db()
    assert tasks_of(job) == [("trainer", "running", org.ranking), ("helper", "running", org.detection)]
    assert (running(job), job.gpus, job.attempts.count()) == (["trainer", "helper"], 1, 2)


def test_the_api_and_the_page_name_the_tasks_only_where_there_are_several(scripted, org, client):
    add_group(scripted)
    rounds()
    group, plain = Job.objects.get(), make_job(org.engineer, org.ranking)
    make_attempt(plain, group.started_at)
    shown, as_ever = (api_as(org.engineer).get(f"/api/v1/jobs/{job.pk}/").json() for job in (group, plain))
    helper = {"name": "helper", "state": "running", "team": "vision", "cost_owner": "vision/detection"}
    assert shown["tasks"][1] == helper
    assert [attempt["task"] for attempt in shown["attempts"]] == ["trainer", "helper"]
    assert "tasks" not in as_ever
    assert "task" not in as_ever["attempts"][0]

    client.force_login(org.engineer)
    assert "vision/detection" in client.get(group.get_absolute_url()).text.partition('id="tasks"')[2]
    assert 'id="tasks"' not in client.get(plain.get_absolute_url()).text


@pytest.mark.parametrize("query", ["team=vision", "q=detection", "q=helper"])
def test_the_list_finds_a_job_by_any_of_its_tasks(scripted, org, query):
    add_group(scripted)
    rounds()
    make_job(org.engineer, org.ranking)
    found = api_as(org.engineer).get(f"/api/v1/jobs/?{query}").json()["results"]
    assert [job["name"] for job in found] == ["group"]


def test_each_tasks_attempts_carry_its_own_labels_and_no_label_keeps_a_job_from_the_bill(scripted):
    scripted.add_tasks("group", "trainer", "helper", start_at=NOW - HOUR)
    odd = {"note": "a\0b\ud800", "a,b": "c", "long": "x" * 999, "skypilot-user": "eng1", "empty": ""}
    scripted.add_cluster("trainer-1", (NOW - 2 * HOUR, None), labels=RANKING | {"stage": "train"})
    scripted.add_cluster("helper-1", (NOW - HOUR, None), labels=odd)
    scripted.add_cluster("box", (NOW - HOUR, None), labels={"stage": "explore"})
    rounds()
    group, box = Job.objects.get(name="group"), Job.objects.get(name="box")
    assert [attempt.labels for attempt in group.attempts.all()] == [
        {"stage": "train"},
        {"note": "a b", "long": "x" * 256},
    ]
    assert group.labels == {"stage": "train"}
    assert box.labels == box.attempts.get().labels == {"stage": "explore"}
