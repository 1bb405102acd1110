from decimal import Decimal

import pytest

from jobs.backends.base import ObservedTask, Ref
from jobs.backends.local import LocalBackend
from jobs.catalog.placement import Placement
from jobs.states import State
from tests.jobs.backends import contract
from tests.support.fake_backend import FakeBackend, FakeJob
from tests.support.scripted_skypilot import NOW

PLACEMENT = Placement("local", accelerator="H100", gpus_per_node=Decimal(1))


class ActingFake(FakeBackend):
    """Does at once what the contract's two scripts would do."""

    def launch(self, launch):
        request_id = super().launch(launch)
        job = self.jobs[launch.ref.name]
        job.start()
        if launch.task["run"] == contract.PRINTS_AND_FAILS:
            job.output = "first line\nsecond line\n"
            job.end(State.FAILED, exit_code=3)
        return request_id


@pytest.fixture(params=[LocalBackend, ActingFake])
def backend(request):
    return request.param()


def test_a_name_never_launched_is_absent(backend):
    contract.check_a_name_never_launched_is_absent(backend)


def test_a_failed_job_has_its_exit_code_attempt_and_log(backend):
    ref = contract.start(backend, PLACEMENT, {"run": contract.PRINTS_AND_FAILS})
    contract.check_a_failed_job(backend, ref, PLACEMENT)


def test_a_stop_ends_the_attempt(backend):
    contract.check_a_stop(backend, contract.start(backend, PLACEMENT, {"run": contract.RUNS_FOR_EVER}))


def test_the_fake_reports_a_groups_tasks():
    fake = FakeBackend()
    job = fake.jobs["duet"] = FakeJob(launch=None)
    trainer = ObservedTask("trainer", State.RUNNING, "search__ranking", name_on_cloud="trainer-1")
    helper = ObservedTask("helper", State.RUNNING, "search__indexing", True, name_on_cloud="helper-1")
    job.start_task(trainer, PLACEMENT)
    job.start_task(helper, Placement("local"))
    contract.check_a_group(fake, Ref("duet"))


def test_skypilot_reports_a_groups_tasks(scripted):
    """As in `_run_job_group` of SkyPilot's jobs controller, and `get_managed_job_queue` of its utilities."""
    tasks = scripted.add_tasks("duet", "trainer", "helper", start_at=NOW - 60)
    for task, owner in zip(tasks, ("search__ranking", "search__indexing"), strict=True):
        name = f"{task['task_name']}-1"
        task.update(is_primary_in_job_group=task is tasks[0], cluster_name_on_cloud=f"{name}-ab")
        scripted.add_cluster(name, (NOW - 99, None), labels={"showback_cost_owner_ref": owner})
    scripted.clusters[1]["accelerators"] = None

    def cancel(body):
        for task, cluster in zip(tasks, scripted.clusters, strict=True):
            task.update(status="CANCELLED", schedule_state="DONE", end_at=NOW, cluster_name_on_cloud=None)
            cluster["usage_intervals"][0][1] = NOW

    scripted.routes["/jobs/cancel"] = cancel
    contract.check_a_group(scripted.backend, Ref("duet", remote_id="1"))
