"""On a real Prometheus."""

import socket

import pytest
import requests

from gpuplatform.notifications.models import InboxItem
from jobs.catalog.models import Cluster
from reaper.models import Alarm, PrometheusServer
from reaper.readings import memory
from reaper.readings.dcgm import ENGINE, MEMORY_FREE, MEMORY_USED, POWER, UTILISATION
from tests.support.gpus import T0, at, gpu_job, is_stopped, points, sweep_at, watch_of
from tests.support.organisation import make_attempt, make_task
from tests.support.prometheus import dcgm_labels, load_history, prometheus


def series(pod, script, metric=UTILISATION, **labels):
    return metric, dcgm_labels(pod, **labels), points(script, 150, every=30)


def stalls(m):
    return 90 if m <= 10 else 0


HISTORY = [
    *(series("idle-1a2b-head", stalls, gpu=gpu) for gpu in (0, 1)),
    series("idle-1a2b-head", 71.5, POWER),
    series("honoured-head", stalls, honour_labels=True),
    series("busy-head", 90),
    series("busy-head", lambda m: {20.5: 30_720, 30: 2147483632, 40: "NaN"}.get(m, 10_240), MEMORY_USED),
    series("busy-head", lambda m: {20.5: 51_200, 30: 2147483632, 40: "NaN"}.get(m, 71_680), MEMORY_FREE),
    series("busy-honoured-head", 90, honour_labels=True),
    series("silent-head", lambda m: 90 if m <= 40 else None),
    series("mig-head", 0, GPU_I_ID=3, GPU_I_PROFILE="1g.10gb"),
    series("mig-head", 0.8, ENGINE, GPU_I_ID=3, GPU_I_PROFILE="1g.10gb"),
    series("mig-parent-head", 0),
    series("mig-parent-head", 0.8, ENGINE, GPU_I_ID=3),
    series("mig-blind-head", 0, GPU_I_ID=3),
    series("mig-idle-head", 0.01, ENGINE, GPU_I_ID=3),
    series("poisoned-head", lambda m: {50: "NaN", 70: 9223372036854775794, 104: "+Inf"}.get(m, 0)),
    series("aliased-head", lambda m: 0 if m % 5 == 0 else 99),
    series("hung-head", 100, modelName="Tesla V100-PCIE-32GB"),
    series("hung-head", 47, POWER, modelName="Tesla V100-PCIE-32GB"),
    series("pair-head", 0),
    series("pair-worker1", 95, host="node-2"),
    series("twin-head", 0, cluster="east"),
    series("twin-head", 95, cluster="west", host="node-9"),
    series("moved-head", lambda m: 0 if m < 60 else None),
    series("moved-head", lambda m: 0 if m > 61 else None, host="node-3"),
    series("", 0, gpu=7),
]


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("prometheus")
    load_history(folder, HISTORY)
    with prometheus(folder) as url:
        yield url


@pytest.fixture
def pod_job(org, server, settings):
    settings.PROMETHEUS_URL = server

    def make(name, gpus=1, cluster="prod", **attempt):
        Cluster.objects.get_or_create(name=cluster, infra=f"k8s/{cluster}")
        return gpu_job(org, gpus=gpus, name_on_cloud=name, attempt={"cluster": cluster, **attempt})

    return make


@pytest.fixture
def closed_port():
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield held.getsockname()[1]


def test_the_series_lead_to_the_same_verdicts_and_stops(pod_job):
    expected = {
        "idle-1a2b": "idle",
        "honoured": "idle",
        "poisoned": "idle",
        "mig-idle": "idle",
        "busy": "busy",
        "busy-honoured": "busy",
        "mig": "busy",
        "mig-parent": "busy",
        "aliased": "busy",
        "hung": "hung",
        "pair": "partial",
        "twin": "partial",
        "silent": "unknown",
        "mig-blind": "unknown",
        "no-such-pod": "unknown",
        "idle": "unknown",
    }
    jobs = {name: pod_job(name, gpus=2 if name in ("idle-1a2b", "pair") else 1) for name in expected}
    sweep_at(90, 104, 105)
    assert {name: watch_of(job).condition for name, job in jobs.items()} == expected
    assert {name for name, job in jobs.items() if is_stopped(job)} == {
        name for name, condition in expected.items() if condition == "idle"
    }
    assert watch_of(jobs["mig"]).mean == 80
    assert "no recent series" in watch_of(jobs["no-such-pod"]).reason


@pytest.mark.parametrize(("second", "condition"), [("busy", "partial"), ("poisoned", "idle")])
def test_every_member_of_a_group_is_read_from_its_own_pods(org, pod_job, second, condition):
    job = pod_job("honoured")
    job.attempts.update(task=make_task(job, "first", org.ranking, name_on_cloud="honoured"))
    make_attempt(job, at(0), cluster="prod", task=make_task(job, "second", org.ranking, name_on_cloud=second))
    sweep_at(90, 105)
    assert (watch_of(job).condition, is_stopped(job)) == (condition, condition == "idle")
    assert [gpu["name"] for gpu in watch_of(job).evidence["gpus"]] == ["first GPU 0", "second GPU 0"]


def test_memory_keeps_the_peak_of_one_scrape_and_is_unknown_where_it_is_not_exported(pod_job):
    jobs = pod_job("busy"), pod_job("honoured")
    sweep_at(60)
    nodes = memory.load([job.pk for job in jobs], T0, T0 + 3600)
    exported, missing = (memory.use_between(nodes[job.pk], job.attempts.all(), T0, T0 + 3600) for job in jobs)
    assert (exported.peak_gib, exported.size_gib) == (30, 80)
    assert exported.memory_seconds >= 3400
    assert missing == memory.MemoryUse(None, None, 0)


def test_readings_go_on_after_the_clock_was_set_back(pod_job):
    job = pod_job("busy")
    sweep_at(600, 90)
    assert watch_of(job).condition == "busy"


def test_a_recovery_that_reuses_the_pods_name_starts_the_clock_again(pod_job):
    job = pod_job("moved")
    job.attempts.update(started_at=at(61))
    sweep_at(125, 145)
    assert (watch_of(job).condition, watch_of(job).warned_at) == ("starting", None)


def test_two_clusters_that_share_a_pod_name_are_unknown_until_labels_tell_them_apart(pod_job):
    east, west = pod_job("twin", cluster="east"), pod_job("twin", cluster="west")
    sweep_at(90)
    assert {watch_of(east).condition, watch_of(west).condition} == {"unknown"}
    for cluster in Cluster.objects.filter(name__in=["east", "west"]):
        PrometheusServer.objects.create(cluster=cluster, labels={"cluster": cluster.name})
    sweep_at(91, 106)
    assert (is_stopped(east), is_stopped(west)) == (True, False)


def test_the_number_of_queries_does_not_grow_with_the_jobs(pod_job, server):
    def answered():
        counter = 'prometheus_http_requests_total{code="200",handler="/api/v1/query"} '
        return int(requests.get(f"{server}/metrics", timeout=60).text.partition(counter)[2].split()[0])

    for number in range(30):
        pod_job(f"job-{number}")
    sweep_at(5)
    before = answered()
    sweep_at(6)
    assert answered() - before == 5


def test_nothing_is_stopped_while_prometheus_is_down_and_admins_are_told(pod_job, org, closed_port):
    job = pod_job("honoured")
    sweep_at(90, 104)
    down = PrometheusServer.objects.create(
        cluster=Cluster.objects.get(name="prod"), url=f"http://reader:hunter2@127.0.0.1:{closed_port}"
    )
    sweep_at(105, 120)
    assert (watch_of(job).condition, is_stopped(job)) == ("unknown", False)
    [item] = InboxItem.objects.filter(user=org.admin)
    assert item.notification.body.startswith("The Prometheus of prod does not answer.")

    down.delete()
    sweep_at(121)
    assert is_stopped(job)
    assert not Alarm.objects.exists()


def test_nothing_is_stopped_while_prometheus_returns_warnings(pod_job, settings, tmp_path, closed_port):
    job = pod_job("honoured")
    sweep_at(90, 104)
    load_history(tmp_path, [series("honoured-head", stalls, honour_labels=True)])
    failing_store = f"remote_read: [{{url: 'http://127.0.0.1:{closed_port}/read', read_recent: true}}]"
    with prometheus(tmp_path, failing_store) as settings.PROMETHEUS_URL:
        sweep_at(105, 106)
    assert not is_stopped(job)
    assert "warns that its answer may be partial" in watch_of(job).reason


def test_a_cluster_without_a_prometheus_is_unmonitored(pod_job, settings):
    job = pod_job("honoured")
    settings.PROMETHEUS_URL = ""
    sweep_at(90)
    assert (watch_of(job).condition, watch_of(job).reason) == ("unknown", "No Prometheus is set for prod.")
