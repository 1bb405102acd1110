from datetime import timedelta

import pytest
from django.utils import timezone

from gpuplatform.accounts.models import AuditEvent
from gpuplatform.core.problems import Refusal
from jobs.models import Job
from jobs.states import State
from jobs.submit import preview, submit
from tests.jobs.admission.support import ask, limit, settle, spec
from tests.support.fake_backend import spec_text
from tests.support.organisation import api_as, make_attempt, make_job, make_task

pytestmark = pytest.mark.usefixtures("backend")
EITHER = "{ordered: [{accelerators: 'H100:2'}, {accelerators: 'H100:8'}]}"


def waiting(*jobs):
    return [job.state == State.QUEUED for job in jobs]


def test_a_job_over_the_cap_waits_says_behind_what_and_starts_when_there_is_room(org, backend):
    limit(org.search, max_gpus=8)
    first = ask(org.engineer, 6)
    reply = api_as(org.teammate).post("/api/v1/jobs/", {"spec": spec(4)}).json()
    assert (reply["state"], reply["reason"]) == (
        "queued",
        "Waiting for room under the team's cap of 8 GPUs: "
        f"it needs 4 GPUs, with 6 GPUs in use by job {first.pk}.",
    )
    second, elsewhere = Job.objects.get(pk=reply["id"]), ask(org.other_engineer, 8, owner="vision/detection")
    settle(second)
    assert waiting(first, second, elsewhere) == [False, True, False]
    backend.of(first).end()
    settle(second)
    assert second.state == State.PROVISIONING


def test_a_job_that_could_never_fit_is_refused_also_once_the_cap_comes_down(org):
    limit(user=org.engineer, max_usd_per_hour=12)
    with pytest.raises(Refusal, match=r"needs \$24.00 an hour, so it could never fit under the user's cap"):
        submit(spec(8), org.engineer)
    running, queued = ask(org.engineer, 4), ask(org.engineer, 4)
    limit(user=org.engineer, max_usd_per_hour=6)
    settle(running, queued)
    assert (running.state, queued.state) == (State.PROVISIONING, State.FAILED)


def test_small_jobs_do_not_starve_a_large_one_and_one_without_gpus_passes(org, backend):
    limit(org.search, max_gpus=8)
    running, large, small = ask(org.engineer, 2), ask(org.engineer, 8), ask(org.teammate, 1)
    no_gpus = submit(spec_text(resources="{cpus: 1}"), org.teammate)
    settle(no_gpus)
    assert waiting(large, small, no_gpus) == [True, True, False]
    assert f"8 GPUs kept for job {large.pk}, ahead in line" in small.detail
    backend.of(running).end()
    settle(large, small)
    settle(small)
    assert waiting(large, small) == [False, True]
    assert f"8 GPUs in use by job {large.pk}." in small.detail


def test_a_higher_priority_goes_first_until_a_job_has_waited_long(org):
    limit(org.search, max_gpus=8)
    _, large = ask(org.engineer, 2), ask(org.engineer, 8)
    assert waiting(ask(org.teammate, 1, priority="interactive")) == [False]
    Job.objects.filter(pk=large.pk).update(created_at=timezone.now() - timedelta(hours=2))
    assert waiting(ask(org.teammate, 1, priority="interactive")) == [True]


def test_a_job_that_waits_for_its_users_cap_is_in_no_teammates_way(org):
    limit(org.search, max_gpus=8)
    limit(user=org.engineer, max_gpus=4)
    jobs = ask(org.engineer, 4), ask(org.engineer, 4), ask(org.teammate, 4)
    assert waiting(*jobs) == [False, True, False]


def test_fallbacks_count_at_their_dearest_and_those_over_the_cap_are_left_out(org, backend):
    limit(org.search, max_usd_per_hour=25)
    job = submit(spec_text(resources=EITHER), org.engineer)
    settle(job)
    backend.of(job).start()
    assert f"$24.00 an hour in use by job {job.pk}" in ask(org.teammate, 1).detail
    limit(org.search, max_usd_per_hour=20)
    options = preview(spec_text(resources=EITHER), org.engineer).result.plan.options
    assert [option.offer.placement.gpus for option in options] == [2]


def test_an_unknown_price_is_not_free(org):
    limit(org.search, max_usd_per_hour=21)
    make_attempt(
        make_job(org.teammate, org.ranking, origin="discovered", gpus=2), timezone.now(), usd_per_hour=None
    )
    assert "$20.00 an hour in use" in ask(org.engineer, 1).detail


def test_a_task_counts_for_the_team_that_pays_for_it(org):
    limit(org.search, max_gpus=4)
    group = make_job(org.other_engineer, org.detection, origin="discovered")
    make_attempt(group, timezone.now(), task=make_task(group, "a", org.detection), gpus=8)
    make_attempt(group, timezone.now(), task=make_task(group, "b", org.ranking), gpus=3)
    assert waiting(ask(org.engineer, 1), ask(org.engineer, 1)) == [False, True]


def test_an_emergency_passes_audited_and_then_counts(org):
    limit(org.search, max_gpus=4, approval_over_usd_per_hour=10)
    assert waiting(ask(org.lead, 8, priority="emergency"), ask(org.engineer, 1)) == [False, True]
    passed = AuditEvent.objects.filter(action__endswith=".emergency_passed").values_list("action", flat=True)
    assert sorted(passed) == ["approval.emergency_passed", "cap.emergency_passed"]
