from datetime import timedelta

import pytest
from django.utils import timezone

from jobs.backends.nodes import Node
from jobs.catalog.models import Cluster
from jobs.kueue.models import KubernetesAccess
from jobs.kueue.workloads import watch
from jobs.states import State
from tests.support.capacity import figures, holds, read, row_of, waits
from tests.support.kueue import ADMITTED, WAITING, add_clusters, workload


def test_it_counts_what_anyone_holds_and_what_our_jobs_wait_for(org):
    holds(org, 4)
    waits(org, 8)
    waits(org, 2, State.QUEUED)
    waits(org, 16, State.QUEUED, held_by="approval")
    waits(org, 1, site="kube")
    read(1, 8)

    row = row_of(org.other_engineer)
    assert figures(row) == (16, 7, 9, 10)
    assert (row["held_outside"], row["why_unknown"]) == (3, "")


@pytest.mark.parametrize("age", [timedelta(minutes=3), timedelta(hours=-1)])
def test_an_old_reading_or_one_from_the_future_is_unknown(org, age):
    read(8, 8, 8, cluster="kube", age=age)

    row = row_of(org.engineer, "kube")
    assert figures(row) == (16, None, None, 0)
    assert row["why_unknown"] == "Its last reading is too old."


def test_a_cluster_that_was_never_read_or_has_moved_since_is_unknown(org):
    assert figures(row_of(org.engineer)) == (None, None, None, 0)
    read(8)
    Cluster.objects.filter(name="hpc").update(infra="slurm/other")
    assert figures(row_of(org.engineer)) == (None, None, None, 0)


def test_nodes_that_are_down_or_silent_are_neither_held_nor_free(org):
    read(6, Node("H100", 8, 0, is_open=False), None)
    row = row_of(org.engineer)
    assert figures(row) == (24, 2, 6, 0)
    assert "8 of them are down" in row["why_unknown"]
    assert "whether 8 of them are held" in row["why_unknown"]

    read(None)
    assert figures(row_of(org.engineer)) == (8, None, None, 0)


def test_a_type_is_found_under_its_longer_name_and_an_unlisted_one_is_shown(org):
    read(Node("H100-80GB", 8, 5), Node("L4", 2, 2), cluster="kube")

    assert figures(row_of(org.engineer, "kube")) == (8, 3, 5, 0)
    assert figures(row_of(org.engineer, "kube", "L4")) == (2, 0, 2, 0)
    assert row_of(org.engineer, "kube", "H200")["free"] is None


def test_a_job_that_started_since_the_reading_is_counted_once(org):
    read(8, age=timedelta(seconds=20))
    holds(org, 2, since=timedelta(seconds=5))
    assert figures(row_of(org.engineer)) == (8, 2, 6, 0)

    read(6)
    assert figures(row_of(org.engineer)) == (8, 2, 6, 0)


def test_the_gpus_of_a_starting_job_are_not_put_down_to_outsiders(org):
    read(7)
    job = waits(org, 4, leased_until=timezone.now())
    read(3)
    assert row_of(org.engineer)["held_outside"] == 1

    job.leased_until -= timedelta(hours=1)
    job.save()
    read(3)
    assert row_of(org.engineer)["held_outside"] == 5


def test_what_waits_in_kueue_counts_once_whoever_sent_it(org):
    add_clusters()
    waits(org, 8, site="nebius-h200", accelerator="H200", name_on_cloud="ours")
    items = [
        workload("ours", "team-search", 8, WAITING),
        workload("plain", "team-vision", 2, WAITING),
        workload("small", "team-search--l4", 1, WAITING),
        workload("running", "team-vision", 4, ADMITTED),
    ]
    watch.record(Cluster.objects.get(name="nebius-h200"), items)
    KubernetesAccess.objects.update(read_at=timezone.now())

    assert [row_of(org.admin, "nebius-h200", gpu)["waiting"] for gpu in ("H200", "L4")] == [10, 1]
