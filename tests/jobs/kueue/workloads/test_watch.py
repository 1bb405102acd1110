from datetime import timedelta

import pytest
from django.utils import timezone

from jobs.catalog.models import Cluster
from jobs.kueue.models import KubernetesAccess
from jobs.kueue.workloads import watch
from jobs.kueue.workloads.conditions import standing_of
from jobs.states import State
from jobs.status_text import describe
from tests.support.kueue import ADMITTED, WAITING, condition, preempted, workload
from tests.support.organisation import make_job, make_task

FINISHED = condition("Finished", True, "Succeeded")


def read(*workloads, age=timedelta(0)):
    watch.record(Cluster.objects.get(kueue=True), workloads)
    KubernetesAccess.objects.update(kubeconfig="/etc/kubeconfig", read_at=timezone.now() - age)


@pytest.mark.parametrize(
    ("conditions", "said"),
    [
        ([], "Waiting for quota in queue q."),
        (WAITING, "too few GPUs are free"),
        (
            [condition("QuotaReserved", False, "Pending", "request > maximum capacity (32 > 16)")],
            "ask for less",
        ),
        (
            [condition("QuotaReserved", False, "Inadmissible", "LocalQueue q doesn't exist")],
            "apply the Kueue",
        ),
        ([condition("QuotaReserved", False, "Misconfigured", "No such queue")], "apply the Kueue"),
        ([condition("QuotaReserved", False, "Suspended", "Inactive")], "stopped by an admin"),
        ([condition("QuotaReserved", False, "ExceedsMaxQuota", "Too large")], "ask for less"),
        (preempted("InCohortReclamation"), "Preempted for an emergency job."),
        (preempted("InCohortFairSharing"), "another team its share"),
        ([*preempted("InClusterQueue"), FINISHED], "in its own team"),
    ],
)
def test_conditions_become_a_sentence(conditions, said):
    assert said in standing_of(workload("w", "q", 1, conditions))[1]


def test_the_job_page_says_that_it_waits_then_that_it_was_preempted(org, client):
    job = make_job(org.engineer, org.ranking, State.PROVISIONING, name_on_cloud="train-1")
    client.force_login(org.engineer)

    def sentence():
        return client.get(job.get_absolute_url()).context["sentence"]

    for _ in range(2):
        read(workload("train-1", "team-search", 2, WAITING))
    assert sentence() == "Waiting for quota in queue team-search: too few GPUs are free."
    read(workload("train-1", "team-search", 2, WAITING), age=timedelta(hours=1))
    assert "quota" not in sentence()
    read(workload("train-1", "team-search", 2, ADMITTED))
    assert "quota" not in sentence()
    read(workload("train-1", "team-search", 2, preempted("InCohortReclamation")))
    assert sentence() == "Preempted for an emergency job."
    read()
    assert [event.message[:9] for event in job.events.all()] == ["Waiting f", "Preempted"]


def test_each_member_of_a_group_has_its_workload(org):
    job = make_job(org.engineer, org.ranking, State.PROVISIONING, name_on_cloud="helper-1")
    for name in ("helper", "trainer"):
        make_task(job, name, org.ranking, name_on_cloud=f"{name}-1")
    read(workload("trainer-1", "q", 1, WAITING), workload("helper-1", "q", 0, ADMITTED))
    assert job.workloads.count() == 2
    assert "too few GPUs are free" in describe(job)


def test_the_queues_page_shows_quota_use_borrowing_and_who_waits(org, client):
    make_job(org.engineer, org.ranking, State.PROVISIONING, name="ours", name_on_cloud="old")
    make_job(org.other_engineer, org.detection, State.PROVISIONING, name="hush", name_on_cloud="hush-3")
    read(
        workload("a", "team-search", 2, ADMITTED),
        workload("b", "team-vision", 4, ADMITTED, nodes=3),
        workload("done", "team-vision", 2, [*ADMITTED, FINISHED]),
        workload("old", "team-search", 8, WAITING),
        workload("urgent", "team-search", 4, WAITING, ("interactive", 1000)),
        workload("hush-3", "team-vision", 1, WAITING),
    )
    client.force_login(org.engineer)
    page = client.get("/queues/")
    rows = {q.team: (q.quota, q.used, q.borrowed, q.waiting) for q in page.context["cohorts"][0].queues}
    assert rows == {"search": (8, 2, 0, 12), "vision": (4, 12, 8, 1), "": (0, 0, 0, 0)}
    assert {w.name: place for place, w, *_ in page.context["waiting"]} == {"urgent": 1, "old": 2, "hush-3": 1}
    assert "14 of 16 GPUs in use" in page.text
    assert ">ours</a>" in page.text
    assert "hush" not in page.text


def test_a_cluster_that_was_never_read_is_unknown_and_not_idle(org, client):
    client.force_login(org.admin)
    assert "use and waiting are unknown" in client.get("/queues/").text
    KubernetesAccess.objects.update(kubeconfig="/no/such/file")
    watch.read_all()
    page = client.get("/queues/").text
    assert "/no/such/file is no readable kubeconfig with the context nebius." in page
    assert "GPUs in use" not in page
    assert client.get("/queues/?cluster=main%00").status_code == 404
    Cluster.objects.update(kueue=False)
    assert "quota" not in client.get("/queues/").text
