import pytest
import yaml

from tests.support.fake_backend import spec_text
from tests.support.kueue import OWNER, WAITING, preempted, task, workload
from tests.support.stack import wait_until

pytestmark = pytest.mark.kubernetes

QUEUE, PRIORITY = "kueue.x-k8s.io/queue-name", "kueue.x-k8s.io/priority-class"
THEIR_OWNER = {"showback_cost_owner_ref": "vision__detection"}
THEIRS = THEIR_OWNER | {QUEUE: "team-vision", PRIORITY: "emergency"}
GPUS = {"nvidia.com/gpu": 8}
BAD_POD = {
    "metadata": {"labels": THEIRS},
    "spec": {"containers": [{"resources": {"limits": GPUS, "requests": GPUS}}]},
}


def kubernetes(**config):
    return {"kubernetes": config}


# Each with the words of its refusal.
REFUSED = {
    "no-label": (task({"labels": {}}), "names no cost owner"),
    "quota": (task(config=kubernetes(quota={"queue": "team-vision"})), "quota.queue is not allowed"),
    "no-queue": (task(config=kubernetes(kueue={"local_queue_name": ""})), "local_queue_name is not allowed"),
    "pod-config": (
        task({"accelerators": None}, config=kubernetes(pod_config=BAD_POD)),
        "nvidia.com/gpu is not",
    ),
    "choice-owner": (
        task() | {"resources": {"any_of": [{"labels": OWNER}, {"labels": THEIR_OWNER}]}},
        "differs between the choices",
    ),
    "choice-priority": (task({"any_of": [{}, {"labels": {PRIORITY: "emergency"}}]}), "Only a lead"),
    "choice-config": (
        task({"any_of": [{}, {"_cluster_config_overrides": kubernetes(pod_config=BAD_POD)}]}),
        "differ in their config",
    ),
    "callback": (task(event_callback="touch /tmp/on-the-controller"), "event_callback is not allowed"),
}
CLIENTS_CONFIG = kubernetes(
    context_configs={
        "nebius": {
            "quota": {"queue": "team-vision"},
            "pod_config": BAD_POD,
            "remote_identity": "SERVICE_ACCOUNT",
        }
    }
)


@pytest.fixture(scope="module")
def outcomes(skypilot):
    cases = {name: {"task": given} for name, (given, _) in REFUSED.items()} | {
        "as-controller": {"task": task({"labels": {}}), "options": {"_is_launched_by_jobs_controller": True}},
        "no-policy": {
            "task": task({"labels": {}}),
            "config": {"allowed_clouds": ["kubernetes"]},
            "as_file": True,
        },
        "plain": {"task": task({"priority_class": "interactive"})},
        "gpus": {"task": task() | {"resources": {"gpus": "H200:2", "labels": OWNER}}},
        "client-config": {"task": task(), "config": CLIENTS_CONFIG},
    }
    return skypilot.launch_all(cases)


def assert_governed(pod, queue="team-search", priority="automated-low-priority"):
    labels, spec = pod["metadata"]["labels"], pod["spec"]
    (container,) = spec["containers"]
    assert pod["metadata"]["namespace"] == "nebius", "the rule's cluster, though `main` is cheaper"
    assert (labels[QUEUE], labels[PRIORITY]) == (queue, priority)
    assert labels["showback_cost_owner_ref"] == "search__ranking"
    assert labels["kueue.x-k8s.io/pod-group-name"]
    assert labels["company"] == "acme", "the server's own config stays"
    assert spec["serviceAccountName"] == "gpuplatform-job"
    assert container["resources"]["limits"]["nvidia.com/gpu"] == "2"

    volumes = {volume.pop("name"): volume for volume in spec["volumes"]}
    mounted = {mount["mountPath"]: volumes[mount["name"]] for mount in container["volumeMounts"]}
    assert mounted["/mnt/uv-cache"] == {"persistentVolumeClaim": {"claimName": "uv-cache"}}
    assert mounted["/mnt/huggingface-cache"] == {"persistentVolumeClaim": {"claimName": "hf-cache"}}
    assert mounted["/dev/infiniband"]["hostPath"]["path"] == "/dev/infiniband"
    assert "IPC_LOCK" in container["securityContext"]["capabilities"]["add"]


def pod_named(cluster, name):
    def find():
        return next((pod for pod in cluster.list("pods") if pod["metadata"]["name"].startswith(name)), None)

    return wait_until(find, f"the Pod of {name}", timeout=600, interval=2)


def test_an_h200_pod_has_its_cluster_queue_priority_owner_caches_and_infiniband(outcomes):
    assert "pod" in outcomes["plain"], outcomes["plain"]
    assert_governed(outcomes["plain"]["pod"], priority="interactive")


@pytest.mark.parametrize("name", REFUSED)
def test_a_way_round_is_refused(outcomes, name):
    assert REFUSED[name][1] in outcomes[name]["error"]


@pytest.mark.parametrize("name", ["gpus", "client-config"])
def test_a_way_round_changes_nothing_about_the_pod(outcomes, name):
    assert "pod" in outcomes[name], outcomes[name]
    assert_governed(outcomes[name]["pod"])


def test_a_client_cannot_swap_in_a_config_that_names_no_policy(outcomes):
    assert "names no cost owner" in outcomes["no-policy"]["error"]


def test_posing_as_the_jobs_controller_is_judged_like_any_launch(outcomes):
    assert "names no cost owner" in outcomes["as-controller"]["error"]


@pytest.mark.usefixtures("outcomes")
def test_a_launch_on_an_existing_cluster_is_judged_by_that_clusters_gpus(skypilot, tmp_path):
    file = tmp_path / "task.yaml"
    file.write_text(yaml.safe_dump({"resources": {"labels": OWNER}, "run": "true"}))
    again = skypilot.sky("launch", "--yes", "--dryrun", "--cluster", "plain", file)
    assert again.returncode == 0, again.stdout
    assert "On nebius-h200 it joins queue team-search." in again.stdout


def test_an_emergency_from_sky_jobs_launch_reaches_its_queue_and_is_audited_once(
    cluster, platform, skypilot, tmp_path
):
    file = tmp_path / "task.yaml"
    file.write_text(yaml.safe_dump(task({"priority_class": "emergency"}, name="urgent")))
    launched = skypilot.sky("jobs", "launch", "--yes", "--detach-run", file, user="lead1")
    assert launched.returncode == 0, launched.stdout
    assert "gpuplatform: On nebius-h200 it joins queue emergency." in launched.stdout
    assert_governed(pod_named(cluster, "urgent-"), "emergency", "emergency")
    assert platform.sql("SELECT target FROM accounts_auditevent WHERE action = 'job.emergency'") == [
        ("urgent",)
    ]
    # Its launch would otherwise keep one of the server's few workers.
    skypilot.sky("jobs", "cancel", "--yes", "--name", "urgent", user="lead1")


def test_a_submitted_job_gets_the_same_pod_and_says_why_kueue_holds_it(cluster, platform, skypilot):
    api = platform.api("eng1")
    spec = spec_text(name="submitted", resources="{accelerators: 'H200:2'}")
    job = api.post("/api/v1/jobs/", json={"spec": spec}).json()
    pod = pod_named(cluster, "submitted-")
    assert_governed(pod)

    def says(words):
        return words in api.get(f"/api/v1/jobs/{job['id']}/").json()["reason"]

    group = pod["metadata"]["labels"]["kueue.x-k8s.io/pod-group-name"]
    cluster.write(workload(group, "team-search", 2, WAITING), "nebius")
    wait_until(lambda: says("Waiting for quota in queue team-search"), "the wait to be told", interval=1)
    cluster.write(workload(group, "team-search", 2, preempted("InCohortReclamation")), "nebius")
    wait_until(lambda: says("Preempted for an emergency job"), "the preemption to be told", interval=1)
