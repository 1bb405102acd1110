from decimal import Decimal

import pytest

from jobs.backends.local import LocalBackend
from jobs.catalog.placement import Placement
from jobs.states import State
from tests.jobs.backends import contract
from tests.support.fake_backend import FakeBackend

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
