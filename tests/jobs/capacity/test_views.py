from django.utils.html import strip_tags

from jobs.catalog.models import Cluster
from jobs.states import State
from tests.support.capacity import read, waits
from tests.support.organisation import make_job


def test_a_cluster_without_kueue_shows_its_gpus_and_its_line(org, client):
    waits(org, 8, name="ours")
    make_job(org.other_engineer, org.detection, State.QUEUED, name="hush", site="hpc", gpus=2)
    read(5)
    client.force_login(org.engineer)
    page = client.get("/queues/?cluster=hpc").text
    words = " ".join(strip_tags(page.replace("<", " <")).split())

    assert "hpc Paid for H100 8 3 5 10 3 are held outside the platform." in words
    assert "kube H100 16 unknown unknown 0" in words
    assert ">ours</a>" in page
    assert "hush" not in page
    assert "2 × H100 2" in words


def test_without_clusters_it_says_what_to_do(org, client):
    Cluster.objects.exclude(name="local").delete()
    client.force_login(org.admin)

    assert "Add a Kubernetes or Slurm cluster" in client.get("/queues/").text
    assert client.get("/queues/?cluster=hpc").status_code == 404
