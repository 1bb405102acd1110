import pytest

from gpuplatform.accounts.orgfile.apply import apply_file
from jobs.capacity.readings import read_all
from tests.support.capacity import figures, row_of
from tests.support.scripted_skypilot import Failure


def slurm_node(state, free, partition="gpu*"):
    return {
        "node_state": state,
        "partition": partition,
        "gpu_type": "H100",
        "total_gpus": 8,
        "free_gpus": free,
        "gres_used": f"gpu:H100:{8 - free}(IDX:N/A)" if state == "mix" else None,
    }


def kubernetes_node(free, allocatable=8, **changed):
    return {
        "accelerator_type": "H100",
        "total": {"accelerator_count": 8, "accelerator_allocatable": allocatable},
        "free": {"accelerators_available": free},
        "is_ready": True,
        "is_cordoned": False,
    } | changed


@pytest.mark.parametrize(
    ("state", "free", "held_and_free"),
    [
        ("idle", 8, (0, 8)),
        ("idle~", 8, (0, 8)),
        ("mix", 5, (3, 5)),
        ("alloc", 0, (8, 0)),
        ("mix", 8, (0, 8)),
        ("down*", 8, (None, 0)),
        ("idle*", 8, (None, 0)),
        ("plnd", 8, (None, 0)),
        ("drng", 0, (None, 0)),
    ],
)
def test_a_slurm_node_is_free_only_if_it_takes_jobs(org, scripted, state, free, held_and_free):
    scripted.routes["/slurm_node_info"] = lambda body: [slurm_node(state, free)]
    read_all()

    assert figures(row_of(org.engineer)) == (8, *held_and_free, 0)
    assert scripted.sent("/slurm_node_info")[0]["slurm_cluster_name"] == "hpc"


@pytest.mark.parametrize(
    ("gres_used", "free"),
    [
        ("gpu:H100:4(IDX:0,2-4)", 4),
        ("gpu:2(IDX:0,3)", 6),
        ("gpu:(null):3(IDX:0-2),shard:0", 5),
        ("fpga:1,gpu:2080:1(IDX:7)", 7),
        ("gpu:0", 8),
        ("(null)", None),
        (None, None),
    ],
)
def test_slurms_own_count_of_a_busy_node_beats_skypilots(org, scripted, gres_used, free):
    scripted.routes["/slurm_node_info"] = lambda body: [slurm_node("mix", 7) | {"gres_used": gres_used}]
    read_all()

    assert row_of(org.engineer)["free"] == free


def test_a_cluster_that_is_one_partition_has_only_its_nodes(org, scripted):
    apply_file("clusters: [{name: hpc, infra: slurm/hpc/gpu}]")
    nodes = [slurm_node("mix", 2, "debug,gpu*"), slurm_node("idle", 8, "gpu-long")]
    scripted.routes["/slurm_node_info"] = lambda body: nodes
    read_all()

    assert figures(row_of(org.engineer)) == (8, 6, 2, 0)


@pytest.mark.parametrize(
    ("node", "expected"),
    [
        (kubernetes_node(5), (8, 3, 5)),
        (kubernetes_node(7, allocatable=7), (7, 0, 7)),
        (kubernetes_node(-1), (8, None, None)),
        (kubernetes_node(0, is_cordoned=True), (8, None, 0)),
        (kubernetes_node(0, taints=[{"key": "repair"}]), (8, None, 0)),
        (kubernetes_node(8, taints=[{"key": "team", "tolerated": True}]), (8, 0, 8)),
    ],
)
def test_a_kubernetes_node(org, scripted, node, expected):
    scripted.routes["/kubernetes_node_info"] = lambda body: {"node_info_dict": {body["context"]: node}}
    read_all()

    assert figures(row_of(org.engineer, "kube")) == (*expected, 0)


def test_a_failure_keeps_the_last_reading_and_only_admins_read_why(org, scripted, client):
    def refuse(body):
        raise Failure("CommandError", "ssh to login-7 failed")

    scripted.routes["/slurm_node_info"] = lambda body: [slurm_node("mix", 5)]
    read_all()
    for route in (lambda body: [], refuse):
        scripted.routes["/slurm_node_info"] = route
        read_all()
        assert row_of(org.engineer)["free"] == 5

    for user in (org.engineer, org.admin):
        client.force_login(user)
        page = client.get("/queues/").text
        assert "Last reading failed" in page
        assert ("login-7" in page) == (user == org.admin)
