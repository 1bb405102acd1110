"""Readings of a cluster, and the jobs on it."""

from datetime import timedelta

from django.utils import timezone

from jobs.backends.nodes import Node
from jobs.capacity import readings
from jobs.catalog.models import Cluster
from jobs.states import State
from tests.support.organisation import api_as, make_attempt, make_job

FIGURES = ("total", "held", "free", "waiting")


def read(*free, cluster="hpc", accelerator="H100", age=timedelta(0)):
    """Each argument is a node: a Node, or how many of its 8 GPUs are free."""
    nodes = [each if isinstance(each, Node) else Node(accelerator, 8, each) for each in free]
    readings.record(Cluster.objects.get(name=cluster), nodes, timezone.now() - age)


def waits(org, gpus, state=State.PROVISIONING, site="hpc", **fields):
    return make_job(org.engineer, org.ranking, state, site=site, gpus=gpus, **fields)


def holds(org, gpus, since=timedelta(hours=1), site="hpc", **fields):
    job = make_job(org.engineer, org.ranking, site=site, gpus=gpus, **fields)
    make_attempt(job, timezone.now() - since, cluster=site)
    return job


def row_of(user, cluster="hpc", accelerator="H100"):
    rows = api_as(user).get("/api/v1/capacity/").json()["results"]
    (row,) = [row for row in rows if (row["cluster"], row["accelerator"]) == (cluster, accelerator)]
    return row


def figures(row):
    return tuple(row[name] for name in FIGURES)
