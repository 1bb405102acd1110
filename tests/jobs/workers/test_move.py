"""H100:8 costs $16 an hour on kube, $20 on hpc and on AWS's spot, and $32 on Lambda."""

from datetime import timedelta
from decimal import Decimal

import pytest
import time_machine
from django.utils import timezone

from gpuplatform.accounts.orgfile.apply import apply_file
from jobs import lifecycle
from jobs.backends.base import BackendError
from jobs.lifecycle.backlog import HEAD_OF_LINE, WAITING_ITS_TURN
from jobs.limits.raising import raise_limits
from jobs.logs.policy import OutputToken
from jobs.models import Job
from jobs.moving import waits
from jobs.moving.models import Move
from jobs.policy.tokens import job_of
from jobs.states import State, StopReason, Stuck
from jobs.status_text import describe
from jobs.submit import submit
from jobs.workers import dispatch, reconcile
from jobs.workers.move import move_on
from tests.support.capacity import read
from tests.support.catalog import CATALOGS, load_catalogs, set_up_sites
from tests.support.fake_backend import launched, spec_text, work

EIGHT = "{accelerators: 'H100:8'}"
A10 = "{accelerators: 'A10:1', cloud: lambda}"
SITES = """
clusters:
  - {name: kube, inject: {envs: {FABRIC: kube}}}
  - {name: hpc, caches: /shared/hpc}
"""


@pytest.fixture(autouse=True)
def clock(org, backend, settings):
    settings.SKYPILOT_API_SERVER_ENDPOINT = "http://127.0.0.1:9"
    with time_machine.travel(timezone.now().replace(day=15, hour=0)) as traveller:
        set_up_sites(SITES, providers="[kube, hpc]")
        yield traveller


@pytest.fixture
def job(org):
    return launched(org.engineer, resources=EIGHT)


@pytest.fixture
def wait(clock):
    def wait(minutes, *jobs):
        clock.shift(timedelta(minutes=minutes))
        work()
        move_on()
        work()
        work(*jobs)

    return wait


@pytest.fixture
def slow_cancel(backend, monkeypatch):
    """The cancels that were sent. None has any effect by itself."""
    sent = []
    monkeypatch.setattr(backend, "stop", sent.append)
    return sent


def regions(backend):
    return [launch.placement.region for launch in backend.launches]


def timeline(job):
    return "\n".join(job.events.values_list("message", flat=True))


def test_a_job_moves_on_with_the_next_sites_settings_and_is_billed_only_there(backend, job, wait):
    first = backend.of(job)
    wait(14, job)
    assert regions(backend) == ["prod"]
    wait(2, job)
    assert (first.state, job.state, job.site) == (State.CANCELLED, State.PROVISIONING, "hpc")
    before, after = (launch.task["envs"] for launch in backend.launches)
    assert (before["FABRIC"], "HF_HOME" in before) == ("kube", False)
    assert ("FABRIC" in after, after["HF_HOME"].startswith("/shared/hpc")) == (False, True)
    assert "It got no machines on kube in 15 minutes, so it moves on to hpc (H100:8), at $20" in timeline(job)

    backend.of(job).start()
    wait(60, job)
    assert [(each.cluster, each.usd_per_hour) for each in job.attempts.all()] == [("hpc", 20)]
    assert (job.state, job.demand.usd_per_hour, regions(backend)) == (State.RUNNING, 20, ["prod", "hpc"])


def test_only_the_latest_launchs_token_reports_for_the_job(backend, org, settings, wait):
    settings.PUBLIC_URL = "https://gpus.example.com"
    job = launched(org.engineer, resources=EIGHT)
    wait(16)
    tokens = [OutputToken.read(each.task["secrets"][OutputToken.variable]) for each in backend.launches]
    assert [job_of(token, "", "") for token in tokens] == [None, job]


@pytest.mark.parametrize(
    ("resources", "more", "rules"),
    [
        ("{accelerators: 'H100:8', cloud: kube}", "", ""),
        ("{accelerators: ['H100:8', 'H200:8'], cloud: kube}", "", ""),
        ("{accelerators: 'H100:8', max_hourly_cost: 19}", "", ""),
        (EIGHT, "", "clusters: [{name: kube, routes: [H100]}]"),
        (EIGHT, "", "limits: {approval_over_usd_per_hour: 19}"),
        (EIGHT, "", "teams: [{name: search, limits: {max_usd_per_hour: 19}}]"),
        (EIGHT, "", "placement: {move_on_minutes: 0}"),
        (
            EIGHT,
            "file_mounts: {/data: 'dataset://images'}",
            "datasets: [{name: images, replicas: {kube: 'volume://images'}}]",
        ),
    ],
)
def test_a_job_stays_where_its_pin_price_rules_or_data_allow_nothing_else(
    backend, org, wait, resources, more, rules
):
    apply_file(rules or "tier: scale")
    job = launched(org.engineer, resources=resources, more=more)
    wait(600, job)
    assert (backend.of(job).state, regions(backend)) == (State.PROVISIONING, ["prod"])
    assert not Move.objects.exists()


def sell_a10_in_25_regions():
    rows = "".join(f"gpu_1x_a10,A10,1,30,200,1.{number:02},region-{number},\n" for number in range(25))
    load_catalogs(**{"lambda": CATALOGS["lambda"] + rows})
    apply_file("providers: [lambda]")


def test_every_region_is_tried_in_time(backend, org, wait):
    sell_a10_in_25_regions()
    launched(org.engineer, resources=A10)
    wait(16)
    wait(16)
    tried = [[each["infra"] for each in launch.task["resources"]["ordered"]] for launch in backend.launches]
    assert [*tried[0], *tried[1], *tried[2][:5]] == [f"lambda/region-{number}" for number in range(25)]


def test_a_job_whose_task_holds_all_its_regions_stays(backend, org, wait):
    apply_file("providers: [aws]")
    launched(org.engineer, resources="{accelerators: 'T4:1'}")
    wait(600)
    assert len(backend.launches) == 1


def test_it_waits_twice_as_long_at_each_return(backend, job, wait):
    launches = []
    for minutes in (16, 16, 16, 16, 31, 31, 31):
        wait(minutes)
        launches.append(len(backend.launches))
    assert launches == [2, 3, 3, 4, 5, 5, 6]
    assert regions(backend) == ["prod", "hpc"] * 3


def test_a_place_that_needs_approval_is_passed_over(backend, org, wait):
    apply_file("providers: [kube, hpc, lambda]\nlimits: {approval_over_usd_per_hour: 25}")
    launched(org.engineer, resources="{accelerators: 'H100:8', use_spot: false}")
    wait(16)
    wait(16)
    assert regions(backend) == ["prod", "hpc", "prod"]


def test_it_keeps_its_place_until_its_cap_has_room_for_the_dearer_site(backend, org, wait):
    other = launched(org.teammate)
    backend.of(other).start()
    job = launched(org.engineer, resources=EIGHT)
    apply_file("teams: [{name: search, limits: {max_usd_per_hour: 21}}]")
    wait(16)
    wait(16, job)
    assert (job.state, job.site) == (State.PROVISIONING, "kube")
    assert timeline(job).count("It cannot move on to hpc for now. There it would be held: Waiting for") == 1
    backend.of(other).end()
    wait(2, job)
    assert job.site == "hpc"


@pytest.mark.parametrize(("usd", "site"), [(19, "kube"), (21, "hpc")])
def test_its_budget_must_cover_the_next_site_in_place_of_the_first(org, wait, usd, site):
    apply_file(f"tier: scale\nbudgets: [{{team: search, usd: {usd}, period: month, action: block}}]")
    job = launched(org.engineer, resources=EIGHT)
    wait(16, job)
    assert (job.state, job.site) == (State.PROVISIONING, site)


def test_of_two_jobs_only_the_one_that_the_cap_has_room_for_gives_up_its_place(org, wait):
    sell_a10_in_25_regions()
    apply_file("teams: [{name: search, limits: {max_usd_per_hour: 2.30}}]")
    jobs = [launched(org.engineer, resources=A10) for _ in range(2)]
    wait(16, *jobs)
    assert [(job.state, job.moves.count(), job.demand.usd_per_hour) for job in jobs] == [
        (State.PROVISIONING, 1, Decimal("1.19")),
        (State.PROVISIONING, 0, Decimal("1.09")),
    ]


def test_of_two_jobs_only_the_one_that_the_budget_covers_gives_up_its_place(backend, org, wait):
    apply_file("tier: scale\nbudgets: [{team: search, usd: 37, period: month, action: block}]")
    jobs = [launched(org.engineer, resources=EIGHT) for _ in range(2)]
    wait(16, *jobs)
    assert [(job.state, job.site) for job in jobs] == [
        (State.PROVISIONING, "hpc"),
        (State.PROVISIONING, "kube"),
    ]
    assert regions(backend) == ["prod", "prod", "hpc"]


def test_a_raised_limit_survives_the_move(org, wait):
    job = launched(org.engineer, resources=EIGHT, more="max_duration: 1h\nmax_cost: 50")
    raise_limits(job.pk, org.engineer, {"max_duration": None, "max_cost": Decimal(90)})
    wait(16, job)
    assert (job.site, job.max_duration, job.max_cost) == ("hpc", None, 90)


def test_a_recovering_job_stays(backend, job, wait):
    backend.of(job).start()
    backend.of(job).preempt()
    wait(600, job)
    assert (job.state, regions(backend)) == (State.RECOVERING, ["prod"])


def test_a_job_that_got_machines_since_the_last_poll_is_not_cancelled(backend, job, clock):
    clock.shift(timedelta(minutes=16))
    backend.of(job).start()
    move_on()
    work(job)
    assert (job.state, regions(backend), Move.objects.count()) == (State.RUNNING, ["prod"], 0)
    assert "It got machines on kube after all, and stays." in timeline(job)
    assert job.quoted_usd_per_hour == 16


def test_nothing_is_launched_until_the_first_launch_has_ended(backend, job, wait, slow_cancel):
    wait(16)
    backend.of(job).state = State.STOPPING
    wait(2, job)
    assert (job.state, len(slow_cancel), regions(backend)) == (State.PROVISIONING, 2, ["prod"])
    assert describe(job).startswith("Moving on: waiting until SkyPilot confirms")
    wait(30, job)
    assert job.stuck == Stuck.STOPPING
    backend.of(job).end(State.CANCELLED)
    wait(0, job)
    assert (job.stuck, regions(backend)) == ("", ["prod", "hpc"])


@pytest.mark.parametrize("is_seen_running", [False, True])
def test_a_job_that_gets_machines_during_the_cancel_starts_again_there_and_moves_no_more(
    backend, job, wait, slow_cancel, is_seen_running
):
    wait(16)
    backend.of(job).start()
    if is_seen_running:
        wait(2)
    backend.of(job).end(State.CANCELLED)
    wait(0)
    wait(600, job)
    backend.of(job).start()
    work(job)
    assert (len(slow_cancel), regions(backend)) == (1, ["prod", "prod"])
    assert [(each.cluster, each.ended_at is None) for each in job.attempts.all()] == [
        ("kube", False),
        ("kube", True),
    ]
    assert job.moves.get().last_attempt == job.attempts.first().number


@pytest.mark.parametrize("state", [State.SUCCEEDED, State.FAILED])
def test_a_job_that_runs_to_its_end_during_the_cancel_is_not_run_again(
    backend, job, wait, slow_cancel, state
):
    wait(16)
    backend.of(job).start()
    backend.of(job).end(state)
    wait(16, job)
    assert (job.state, regions(backend)) == (state, ["prod"])


def test_after_a_lost_cancel_a_running_job_stays_and_can_be_ended_from_outside(
    backend, job, wait, slow_cancel
):
    wait(16)
    backend.of(job).start()
    wait(6)
    backend.of(job).end(State.CANCELLED)
    wait(0, job)
    assert (job.state, len(slow_cancel), regions(backend)) == (State.CANCELLED, 1, ["prod"])


@pytest.mark.parametrize("steps_done", [1, 2])
def test_a_stop_in_mid_move_ends_the_job(backend, job, org, clock, steps_done):
    clock.shift(timedelta(minutes=16))
    for step in [move_on, lambda: reconcile.poll("skypilot")][:steps_done]:
        step()
    assert lifecycle.request_stop(job, StopReason.USER, by=org.engineer)
    move_on()
    work(job)
    assert (job.state, regions(backend)) == (State.CANCELLED, ["prod"])


def test_an_outage_only_delays_the_move(backend, job, clock, wait):
    clock.shift(timedelta(minutes=16))
    backend.fault = BackendError()
    move_on()
    backend.fault = None
    assert backend.of(job).state == State.PROVISIONING
    wait(0)
    assert (regions(backend), Move.objects.count()) == (["prod", "hpc"], 1)


def test_a_dev_environment_moves_on(backend, org, wait):
    job = launched(org.engineer, owner="search/ranking, dev: 'true'")
    wait(16, job)
    assert (job.ref.is_cluster, regions(backend)) == (True, ["prod", "hpc"])


def test_a_job_in_the_backlog_does_not_wait_for_ever_behind_pinned_ones(backend, org, settings, wait):
    settings.SKYPILOT_LAUNCH_SLOTS = 2
    launched(org.engineer, resources="{accelerators: 'H100:8', cloud: kube}")
    job = submit(spec_text(resources=EIGHT), org.engineer)
    name = job.remote_name
    wait(14, job)
    assert job.detail == WAITING_ITS_TURN
    wait(2, job)
    assert (job.state, job.site, job.remote_name) == (State.PROVISIONING, "hpc", name)


@pytest.mark.parametrize("is_committed", [False, True])
def test_a_job_far_back_in_the_backlog_passes_over_a_cluster_that_has_no_slot(
    backend, org, settings, wait, is_committed
):
    settings.SKYPILOT_LAUNCH_SLOTS = 2
    apply_file("providers: [kube, hpc, lambda]\nclusters: [{name: kube, kueue: true}]")
    pinned = "{accelerators: 'H100:8', cloud: kube}"
    launched(org.engineer, resources=pinned)
    for _ in range(HEAD_OF_LINE):
        submit(spec_text(resources=pinned), org.engineer)
    job = submit(spec_text(resources=EIGHT), org.engineer)
    assert job.site == "kube"
    if is_committed:
        apply_file("clusters: [{name: hpc, commitment: {usd_per_month: 9000, from: 2020-01-01}}]")
        read(8, age=timedelta(minutes=-16))
    wait(16, job)
    assert (job.state, job.site) == (State.PROVISIONING, "lambda")


def test_a_job_that_was_launched_before_there_were_moves_moves_on(backend, job, wait):
    job.wait.delete()
    wait(16)
    assert regions(backend) == ["prod", "hpc"]


def test_a_clock_that_was_set_back_holds_up_no_move(backend, job, wait, clock):
    clock.shift(timedelta(days=-1))
    waits.pull_back_times()
    Job.objects.update(observed_at=None)
    wait(16)
    assert regions(backend) == ["prod", "hpc"]


@pytest.mark.parametrize("is_in_mid_move", [False, True])
def test_a_restored_backup_follows_the_moves_since_and_launches_nothing(backend, job, wait, is_in_mid_move):
    backup = Job.objects.filter(pk=job.pk).values().get()
    last_event = job.events.last().pk
    wait(16)
    wait(16, job)
    latest = job.remote_name
    backend.of(job).start()

    Job.objects.filter(pk=job.pk).update(**backup)
    job.events.filter(pk__gt=last_event).delete()
    Move.objects.exclude(remote_name=backup["remote_name"] if is_in_mid_move else "").delete()
    for _ in range(3):
        dispatch.launch_next()
        work(job)
    assert (job.state, job.remote_name, len(backend.launches)) == (State.RUNNING, latest, 3)
