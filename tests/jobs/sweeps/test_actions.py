from datetime import timedelta

import pytest
import time_machine
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from costs import ledger
from costs.finance import retention
from gpuplatform.accounts.orgfile.apply import apply_file
from gpuplatform.core.problems import Refusal
from jobs.models import Job, Upload
from jobs.policy.base import Policy, refused
from jobs.states import State
from jobs.sweeps.actions import run_failed_again, stop_all, submit_sweep
from jobs.sweeps.models import Sweep
from jobs.sweeps.review import preview_any
from tests.jobs.admission.support import limit, settle
from tests.jobs.sweeps.support import end, jobs_of, of_size, started, sweep_text
from tests.support.catalog import set_up_sites
from tests.support.fake_backend import work

pytestmark = pytest.mark.usefixtures("backend")


class NoThirdSeed(Policy):
    name = "seeds"

    def apply(self, plan, submission):
        return refused("Not that seed.") if plan.spec.envs.get("N") == "3" else None


def assert_refused(text, user, said):
    """The preview says the same, and nothing is written."""
    with pytest.raises(Refusal, match=said) as refusal:
        submit_sweep(text, user)
    assert preview_any(text, user).problems == refusal.value.problems
    assert (Sweep.objects.count(), Job.objects.count()) == (0, 0)


def test_each_job_gets_its_values_and_the_one_copy_of_the_files(org, backend):
    sweep = submit_sweep(sweep_text(more="workdir: .\n"), org.engineer, {"train.py": b"print(1)"})
    work()
    tasks = {launch.ref.name: launch.task for launch in backend.launches}
    envs = [tasks[job.remote_name]["secrets"] for job in jobs_of(sweep)]
    assert [(each["LR"], each["SEED"]) for each in envs[1:4]] == [("1e-4", "2"), ("0.10", "1"), ("0.10", "2")]
    assert [job.name for job in jobs_of(sweep)] == [f"train-{number}" for number in range(1, 7)]
    assert [job.uploads.get() for job in jobs_of(sweep)] == [Upload.objects.get()] * 6


def test_the_queries_do_not_grow_with_the_points(org):
    counts = []
    for points in (2, 2, 40):
        with CaptureQueriesContext(connection) as queries:
            submit_sweep(sweep_text(of_size(points), "file_mounts: {/out: s3://runs/$N}"), org.engineer)
        counts.append(len(queries))
    assert counts[1] == counts[2]


def test_a_budget_must_cover_the_reserves_of_all(org):
    apply_file('budgets: [{team: search, usd: "30", action: block}]')
    too_many = sweep_text(of_size(6), "max_duration: 2h")
    assert_refused(too_many, org.engineer, r"These 6 jobs need \$36.00 up to their limits")
    sweep = submit_sweep(sweep_text(of_size(5), "max_duration: 2h"), org.engineer)
    work()
    assert {job.state for job in jobs_of(sweep)} == {State.PROVISIONING}


def test_one_point_that_a_policy_refuses_refuses_all(org, settings):
    settings.COMPANY_POLICIES = [f"{__name__}.NoThirdSeed"]
    settings.POLICIES = [*settings.POLICIES, *settings.COMPANY_POLICIES]
    assert_refused(sweep_text(of_size(5)), org.engineer, "With N=3: Not that seed")
    mount = "file_mounts:\n  /data: $DATA"
    assert_refused(
        sweep_text("{DATA: ['s3://a', 'dataset://gone']}", mount), org.engineer, "With DATA=dataset"
    )


def test_each_point_is_placed_by_its_own_data_and_the_price_is_their_sum(org):
    datasets = "[{name: a, replicas: {aws: 's3://a'}}, {name: b, replicas: {gcp: 'gs://b'}}]"
    set_up_sites(f"datasets: {datasets}", providers="[aws, gcp]")
    mount = "file_mounts:\n  /data: dataset://$SET/$N\n"
    text = sweep_text("{SET: [a, b], N: [1, 2]}", mount, resources="{accelerators: 'T4:1'}")
    jobs = jobs_of(submit_sweep(text, org.engineer))
    assert [job.site for job in jobs] == ["aws", "aws", "gcp", "gcp"]
    assert preview_any(text, org.engineer).price.usd_per_hour == sum(job.quoted_usd_per_hour for job in jobs)


def test_a_cap_lets_them_run_a_few_at_a_time(org, backend):
    limit(org.search, max_gpus=2)
    sweep = submit_sweep(sweep_text(of_size(3)), org.engineer)
    settle()
    assert [job.held_by for job in jobs_of(sweep)] == ["", "", "caps"]
    end(backend, jobs_of(sweep)[:1])
    settle()
    assert jobs_of(sweep)[2].state == State.PROVISIONING


def test_only_the_failed_run_again_and_only_once(org, backend):
    sweep = started(org.engineer, backend)
    first = jobs_of(sweep)
    end(backend, first[1:3], State.FAILED)
    end(backend, first[:1])
    again = run_failed_again(sweep, org.engineer)
    assert [(job.point, job.spec_text) for job in again] == [(job.point, job.spec_text) for job in first[1:3]]
    with pytest.raises(Refusal, match="no failed job"):
        run_failed_again(sweep, org.engineer)
    assert stop_all(sweep, org.lead, "Wrong data") == 5
    work()
    assert not sweep.jobs.live().exists()


def test_a_sweep_its_jobs_and_its_files_expire_with_its_last_job(org, backend):
    sweep = submit_sweep(sweep_text(of_size(2)), org.engineer, {"train.py": b"print(1)"})
    stop_all(sweep, org.engineer)
    ledger.post([job.pk for job in jobs_of(sweep)])
    later = timezone.now() + timedelta(days=4000)
    sweep.jobs.filter(point=2).update(ended_at=later)
    with time_machine.travel(later):
        assert (retention.purge(), Sweep.objects.count(), Upload.objects.count()) == (0, 1, 1)
    with time_machine.travel(later + timedelta(days=4000)):
        assert (retention.purge(), Sweep.objects.count(), Upload.objects.count()) == (2, 0, 0)
