import pytest

from tests.support.kueue import OWNER, answer, refusal, task

GPUS = {"limits": {"nvidia.com/gpu": 8}}
HOST = {"name": "root", "hostPath": {"path": "/"}}


def pod(**spec):
    return {"kubernetes": {"pod_config": {"spec": spec}}}


@pytest.mark.parametrize(
    ("config", "named"),
    [
        ({"kubernetes": {"quota": {"queue": "team-vision"}}}, "kubernetes.quota.queue"),
        ({"kubernetes": {"kueue": {"local_queue_name": ""}}}, "kueue.local_queue_name"),
        ({"kubernetes": {"kueue": {"local_queue_name": None}}}, "kueue.local_queue_name"),
        ({"kubernetes": {"kueue": {"local_queue_name": "emergency"}}}, "kueue.local_queue_name"),
        ({"kubernetes": {"remote_identity": "SERVICE_ACCOUNT"}}, "remote_identity"),
        ({"kubernetes": {"custom_metadata": {"labels": OWNER}}}, "custom_metadata.labels"),
        ({"kubernetes": {"pod_config": {"metadata": {"labels": OWNER}}}}, "pod_config.metadata.labels"),
        (pod(containers=[{"resources": GPUS}]), "resources.limits.nvidia.com/gpu"),
        (pod(containers=[{}, {"image": "mine"}]), "containers.image"),
        (pod(initContainers=[{"resources": GPUS}]), "initContainers"),
        (pod(containers=[{"securityContext": {"privileged": True}}]), "privileged"),
        (pod(containers=[{"securityContext": {"capabilities": {"add": ["SYS_ADMIN"]}}}]), "capabilities.add"),
        (pod(serviceAccountName="admin"), "serviceAccountName"),
        (pod(priorityClassName="system-node-critical"), "priorityClassName"),
        (pod(volumes=[HOST]), "volumes.hostPath"),
        ({"slurm": {"sbatch_options": {"gpus": 8}}}, "sbatch_options.gpus"),
    ],
)
def test_config_that_would_beat_a_policy_is_refused_by_name(config, named):
    assert named in refusal(task(config=config))
    assert named in refusal(task({"_cluster_config_overrides": config}))


def test_harmless_config_stands_beside_ours():
    own = pod(imagePullSecrets=[{"name": "registry"}], volumes=[{"name": "shm", "emptyDir": {}}])
    spec = answer(task(config=own))["config"]["kubernetes"]["pod_config"]["spec"]
    assert spec["imagePullSecrets"] == [{"name": "registry"}]
    assert {"shm", "infiniband"} < {volume["name"] for volume in spec["volumes"]}


@pytest.mark.parametrize(
    ("second", "said"),
    [
        ({"labels": {"showback_cost_owner_ref": "vision/detection"}}, "differs between the choices"),
        ({"labels": {"kueue.x-k8s.io/priority-class": "emergency"}}, "Only a lead"),
        ({"labels": {"kueue.x-k8s.io/queue-name": "emergency"}}, "the platform sets it"),
        ({"labels": {"skypilot-cluster-name": "another"}}, "the platform sets it"),
        ({"priority_class": "emergency"}, "Only a lead"),
        ({"priority": 1000}, "Only a lead"),
        ({"_cluster_config_overrides": {"kubernetes": {"quota": {"queue": "x"}}}}, "differ in their config"),
    ],
)
def test_a_second_choice_is_checked_like_the_first(second, said):
    assert said in refusal(task({"any_of": [{}, second]}))


@pytest.mark.parametrize("disguise", [{"gpus": "H200:8"}, {"instance_type": "4CPU--16GB--H200:8"}])
def test_gpus_under_another_name_are_routed_and_queued(disguise):
    governed = answer(task({"accelerators": None, **disguise}))
    assert governed["resources"]["accelerators"] == {"H200": 8}
    assert governed["config"]["kubernetes"]["kueue"] == {"local_queue_name": "team-search"}


def test_nothing_runs_on_the_controller_or_mounts_an_unresolved_volume():
    assert "event_callback is not allowed" in refusal(task(event_callback="id"))
    assert "volume_mounts" not in answer(task(volume_mounts=[{"path": "/host", "volume_config": HOST}]))


def test_a_clients_config_gives_way_to_the_servers_own():
    server = {"kubernetes": {"pod_config": {"spec": {"imagePullSecrets": [{"name": "company"}]}}}}
    contexts = {"nebius": {"kueue": {"local_queue_name": "team-vision"}}}
    laid_over = {
        "aws": {"vpc_name": "mine"},
        "kubernetes": {"context_configs": contexts, "provision_timeout": 5},
    }
    assert answer(task(), "skypilot_config", config=laid_over, server_config=server) == {
        "aws": {"vpc_name": "mine"},
        "kubernetes": server["kubernetes"] | {"provision_timeout": 5},
    }
    assert answer(task(), "skypilot_config", config=laid_over)["kubernetes"] == {"provision_timeout": 5}


def test_the_servers_own_queue_does_not_beat_the_teams():
    own = {"quota": {"queue": "default"}, "remote_identity": "SERVICE_ACCOUNT"}
    server = {"kubernetes": {"quota": {"queue": "default"}, "context_configs": {"nebius": own, "other": own}}}
    kubernetes = answer(task(), "skypilot_config", server_config=server)["kubernetes"]
    assert kubernetes["context_configs"] == {"nebius": {"quota": {}}, "other": own}
    assert (kubernetes["quota"], kubernetes["kueue"]) == ({}, {"local_queue_name": "default"})


@pytest.mark.parametrize(
    "admins",
    [
        {"remote_identity": "theirs"},
        {"remote_identity": {"other": "not-theirs", "neb*": "theirs"}},
        {"remote_identity": "not-theirs", "context_configs": {"nebius": {"remote_identity": "theirs"}}},
    ],
)
def test_an_admins_service_account_stays_also_in_a_workspace(admins):
    workspaces = {"plain": {}, "own": {"kubernetes": {"remote_identity": "the-workspaces"}}}
    server = {"kubernetes": admins, "workspaces": workspaces}
    config = answer(task(), "skypilot_config", config=server, server_config=server)
    scopes = [config, *(config["workspaces"][name] for name in workspaces)]
    identities = [scope["kubernetes"]["context_configs"]["nebius"]["remote_identity"] for scope in scopes]
    assert identities == ["theirs", "theirs", "the-workspaces"]
