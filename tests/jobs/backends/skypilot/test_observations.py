import base64
import pickle
from decimal import Decimal

import pytest
import sky

from jobs.backends.base import Ref
from jobs.backends.skypilot import backend as backend_module
from jobs.backends.skypilot.machines import resources_of
from jobs.catalog.placement import Placement
from jobs.states import State
from tests.support.scripted_skypilot import NOW, Failure

JOB = Ref("train", remote_id="1")
CLUSTER = Ref("box", True, remote_id="box")


def observe(scripted, ref=JOB):
    return scripted.backend.observe([ref])[ref.name]


def times(observation):
    return [
        (attempt.started_at.timestamp() - NOW, attempt.ended_at and attempt.ended_at.timestamp() - NOW)
        for attempt in observation.attempts
    ]


@pytest.mark.parametrize("status", [status.value for status in sky.jobs.ManagedJobStatus])
def test_no_status_ends_a_job_while_its_controller_is_at_work(scripted, status):
    job = scripted.add_job("train", status)
    assert observe(scripted).state in (State.PROVISIONING, State.RUNNING, State.RECOVERING, State.STOPPING)
    job["schedule_state"] = "DONE"
    has_ended = observe(scripted).state in (State.SUCCEEDED, State.FAILED, State.CANCELLED)
    assert has_ended == sky.jobs.ManagedJobStatus(status).is_terminal()


def test_machines_left_by_a_failed_controller_stay_billed_and_can_be_stopped(scripted):
    scripted.add_job("train", "FAILED_CONTROLLER", "DONE")
    scripted.add_cluster("train-1", (NOW - 100, None))
    assert (observe(scripted).state, times(observe(scripted))) == (State.STOPPING, [(-100, None)])
    scripted.backend.stop(JOB)
    assert [body["cluster_name"] for body in scripted.sent("/down")] == ["train-1"]


def test_the_exit_code_is_that_of_the_node_that_failed(scripted):
    scripted.add_job(
        "train", "FAILED", "DONE", failure_reason="Job exited with exit codes [137, 0, 5] (user..."
    )
    assert observe(scripted).exit_code == 5


def test_waiting_is_no_part_of_an_attempt(scripted):
    scripted.add_job("train")
    scripted.add_cluster("train-1", (NOW - 900, NOW - 800), waited=None)
    scripted.add_cluster("train-1", (NOW - 700, NOW - 500), waited=50)
    scripted.add_cluster("train-1", (NOW - 400, None), waited=300)
    assert times(observe(scripted)) == [(-650, -500), (-100, None)]


def test_without_its_events_an_attempt_is_estimated(scripted):
    row = scripted.add_cluster("box", (NOW - 400, None), waited=300)
    scripted.events[row["cluster_hash"]].clear()
    observation = observe(scripted, CLUSTER)
    assert (times(observation), observation.attempts[0].estimated) == ([(-400, None)], True)


def test_a_cluster_taken_down_long_after_its_stop_is_billed_until_the_stop(scripted):
    row = scripted.add_cluster("box", (NOW - 90_000, NOW - 10))
    stop = {"transitioned_at": NOW - 80_000, "reason": "Cluster was stopped by user eng1."}
    scripted.events[row["cluster_hash"]].append(stop)
    assert times(observe(scripted, CLUSTER)) == [(-90_000, -80_000)]


def test_the_placement_is_where_it_landed(scripted):
    scripted.add_job("train")
    where = {"region": "us-east-1", "zone": "us-east-1b", "instance_type": "p4d.24xlarge"}
    row = scripted.add_cluster("train-1", (NOW, None), cloud=sky.clouds.AWS(), use_spot=True, **where)
    row |= {"num_nodes": 2, "accelerators": "{'A100': 8}"}
    expected = Placement("aws", **where, nodes=2, accelerator="A100", gpus_per_node=Decimal(8), spot=True)
    assert observe(scripted).attempts[0].placement == expected


def test_a_controller_that_keeps_its_history_to_itself_gives_an_estimate(scripted):
    machines = "2x[spot](gpus=T4:1, cpus=4, mem=16, g4dn.xlarge, disk=256)"
    scripted.add_job(
        "train", start_at=NOW - 60, cloud="AWS", region="eu-west-1", cluster_resources_full=machines
    )
    (attempt,) = observe(scripted).attempts
    assert attempt.estimated
    assert attempt.placement == Placement("aws", "eu-west-1", "", "g4dn.xlarge", 2, "T4", Decimal(1), True)


def test_a_pickle_from_the_server_runs_nothing(tmp_path):
    class Touches:
        def __reduce__(self):
            return open, (str(tmp_path / "touched"), "w")

    assert resources_of({"resources": base64.b64encode(pickle.dumps(Touches()))}) == {}
    assert not (tmp_path / "touched").exists()


def test_many_jobs_take_two_calls_once_their_starts_are_known(scripted):
    refs = [Ref(f"job{n}", remote_id=str(n)) for n in range(1, 31)]
    for ref in refs:
        scripted.add_job(ref.name)
        scripted.add_cluster(f"{ref.name}-{ref.remote_id}", (NOW, None))
    scripted.backend.observe(refs)
    scripted.calls.clear()
    assert all(observation.attempts for observation in scripted.backend.observe(refs).values())
    assert [path for path, *_ in scripted.calls] == ["/jobs/queue/v2", "/cost_report"]


def test_a_job_does_not_end_before_its_attempts_are_known(scripted, monkeypatch):
    scripted.add_job("train", "SUCCEEDED", "DONE")
    scripted.add_cluster("train-1", (NOW - 100, NOW))
    with monkeypatch.context() as patch:
        patch.setattr(backend_module, "SECONDS_FOR_EVENTS", -1)
        assert observe(scripted).state == State.STOPPING
    assert observe(scripted).state == State.SUCCEEDED


def test_another_job_under_the_same_id_is_neither_observed_nor_stopped(scripted):
    scripted.add_job("somebody-elses")
    scripted.backend.stop(JOB)
    assert (scripted.backend.observe([JOB]), scripted.sent("/jobs/cancel")) == ({}, [])


def test_a_cluster_between_two_tries_has_not_failed(scripted):
    scripted.add_cluster("box", (NOW - 100, NOW - 50), waited=None)
    ref = Ref("box", True, "r", "box")
    scripted.under_way.append({"request_id": "r", "name": "sky.launch", "cluster_name": "box"})
    assert observe(scripted, ref).state == State.PROVISIONING
    scripted.under_way.clear()
    scripted.results["r"] = Failure("ResourcesUnavailableError", "No capacity.")
    observation = observe(scripted, ref)
    assert (observation.state, observation.detail) == (State.FAILED, "The launch failed: No capacity.")


def test_someones_own_cluster_keeps_its_disks_where_it_can(scripted):
    row = scripted.add_cluster("box", (NOW - 100, None))
    ref = Ref("box", True, remote_id=f"{row['cluster_hash']}:0")
    scripted.backend.stop(ref)
    assert (len(scripted.sent("/stop")), len(scripted.sent("/down"))) == (1, 0)

    def unsupported(body):
        raise Failure("NotSupportedError", "Stopping is currently not supported.")

    scripted.routes["/stop"] = unsupported
    scripted.backend.stop(ref)
    assert len(scripted.sent("/down")) == 1


def test_a_later_cluster_of_the_same_name_is_left_alone(scripted):
    old = scripted.add_cluster("box", (NOW - 100, NOW - 50))
    scripted.add_cluster("box", (NOW - 10, None))
    scripted.backend.stop(Ref("box", True, remote_id=f"{old['cluster_hash']}:0"))
    assert scripted.sent("/stop") + scripted.sent("/down") == []


def test_a_job_or_cluster_is_stopped_from_its_own_workspace(scripted):
    scripted.add_job("train", workspace="vision")
    row = scripted.add_cluster("box", (NOW - 100, None))
    row["workspace"] = "speech"
    for ref in (JOB, CLUSTER, Ref("box", True, remote_id=f"{row['cluster_hash']}:0")):
        scripted.backend.stop(ref)
    list(scripted.backend.logs(CLUSTER, "", follow=False))
    assert "workspace" in scripted.sent("/jobs/queue/v2")[0]["fields"]
    assert [
        body["override_skypilot_config"]["active_workspace"]
        for path in ("/jobs/cancel", "/down", "/stop", "/logs")
        for body in scripted.sent(path)
    ] == ["vision", "speech", "speech", "speech"]


def test_a_second_launch_on_an_old_cluster_is_not_its_start(scripted):
    row = scripted.add_cluster("box", (NOW - 4_000_000, NOW))
    for event in scripted.events[row["cluster_hash"]]:
        event["transitioned_at"] = NOW - 5000
    assert times(observe(scripted, CLUSTER)) == [(-4_000_000, 0)]


@pytest.mark.parametrize(
    ("event", "spot", "state"),
    [
        ("Autodowned by SkyPilot after idle timeout (1 min).", True, State.SUCCEEDED),
        ("Likely autodowned by SkyPilot (idle 1 min); no direct cause found.", False, State.SUCCEEDED),
        ("Likely autodowned by SkyPilot (idle 1 min); no direct cause found.", True, State.CANCELLED),
        ("Nodes disappeared; no cause found.", False, State.CANCELLED),
    ],
)
def test_a_cluster_that_took_itself_down_has_succeeded(scripted, event, spot, state):
    scripted.add_cluster("box", (NOW - 900, NOW - 60), use_spot=spot)["last_event"] = event
    assert observe(scripted, Ref("box", is_cluster=True)).state == state


@pytest.mark.parametrize(("to_down", "state"), [(True, State.RUNNING), (False, State.RECOVERING)])
def test_a_cluster_that_is_caught_taking_itself_down_is_not_recovering(scripted, to_down, state):
    row = scripted.add_cluster("box", (NOW - 900, None))
    listed = {
        "cluster_hash": row["cluster_hash"],
        "cluster_ever_up": True,
        "status": "UP",
        "to_down": to_down,
    }
    scripted.routes["/status"] = lambda body: [listed]
    assert observe(scripted, CLUSTER).state == State.RUNNING
    row["status"] = "INIT"
    listed.update(status="INIT", to_down=False)
    assert observe(scripted, CLUSTER).state == state


@pytest.mark.parametrize("name", ["Chat_bot-1", "a-service-with-a-name-too-long-for-kubernetes-12"])
def test_a_replica_is_known_as_one_with_the_name_that_skypilot_gives_its_pods(scripted, monkeypatch, name):
    from sky import clouds
    from sky.utils import common_utils

    row = scripted.add_cluster(name, (1000, None), cloud=clouds.Kubernetes())
    row["user_hash"] = "ab12cd34"
    monkeypatch.setattr(common_utils, "get_user_hash", lambda: row["user_hash"])
    ref = Ref(name, is_cluster=True, remote_id=f"{row['cluster_hash']}:0")
    assert not observe(scripted, ref).is_replica
    row["is_managed"] = True
    observation = observe(scripted, ref)
    assert observation.is_replica
    assert observation.name_on_cloud == common_utils.make_cluster_name_on_cloud(name, 42)


@pytest.mark.parametrize(
    ("event", "cause"),
    [
        (
            "Provision failed: …\n✗ Kubernetes (lab)\n  Reason: no such image. Run `sky logs`.\n",
            "no such image",
        ),
        ("Provision failed: …\n✗ AWS (us-east-1)\n  no capacity\n", "AWS (us-east-1) no capacity"),
        ("Cluster is abnormal because it\nexited. Transitioned to INIT.", "it exited"),
    ],
)
def test_a_job_that_is_tried_again_tells_why_its_last_try_failed(scripted, event, cause):
    scripted.add_job("train", "PENDING", details="Job is in backoff")
    scripted.add_cluster("train-1", (NOW - 90, NOW - 60), waited=None)["last_event"] = event
    assert f"Its last try failed: {cause}. `sky jobs logs --controller 1`" in observe(scripted).detail
