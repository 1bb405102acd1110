from dataclasses import replace
from datetime import timedelta

import pytest
from django.utils import timezone

from costs.models import Commitment
from gpuplatform.accounts.orgfile.apply import apply_file
from jobs.backends.nodes import Node
from jobs.capacity.policy import OwnGpusPolicy, has_lost_its_room
from jobs.models import Job
from jobs.policy.base import Stage, Submission
from jobs.states import State
from jobs.submit import review, submit
from jobs.sweeps.actions import submit_sweep
from jobs.sweeps.review import preview_any
from tests.support.capacity import holds, read, waits
from tests.support.catalog import offers_of, ruled, said
from tests.support.fake_backend import spec_text

EIGHT = "{accelerators: 'H100:8'}"


def site_for(org, resources=EIGHT, more=""):
    return offers_of(ruled(org.engineer, resources, more))[0].site


def at_dispatch(job):
    submission = Submission(job.user, Stage.DISPATCH, remote_name=job.remote_name)
    return review(job.spec_text, (), submission).result


def test_a_committed_cluster_with_room_wins_over_a_cheaper_cloud_which_stays_a_fallback(org):
    read(8)
    read(8, cluster="kube")
    result = ruled(org.engineer, EIGHT)

    assert [offer.site for offer in offers_of(result)][:2] == ["hpc", "aws"]
    assert said(result, "own_gpus").startswith("hpc has room and is paid for already")
    assert said(result, "start") == "It would start now: hpc has 8 of 8 H100 free."


@pytest.mark.parametrize(
    ("nodes", "age", "reason"),
    [
        ([7], 0, "has no room"),
        ([4, 4], 0, "has no room"),
        ([Node("H100", 8, 8, free_cpus=0)], 0, "has no room"),
        ([8], 5, "is not known"),
        ([0, None], 0, "is not known"),
    ],
)
def test_without_known_room_price_decides(org, nodes, age, reason):
    read(*nodes, age=timedelta(minutes=age))
    result = ruled(org.engineer, EIGHT)

    assert [offer.site for offer in offers_of(result)][:2] == ["aws", "hpc"]
    assert reason in said(result, "own_gpus")


def test_a_commitment_counts_only_during_its_term(org):
    read(8)
    today, margin = timezone.now().date(), timedelta(days=2)
    Commitment.objects.update(last_day=today - margin)
    assert site_for(org) == "aws"
    Commitment.objects.update(first_day=today + margin, last_day=None)
    assert site_for(org) == "aws"


@pytest.mark.parametrize(
    ("rule", "resources", "more"),
    [
        ("", EIGHT, "cloud: aws"),
        ("", "{accelerators: 'H100:8', ordered: [{infra: aws}, {infra: slurm/hpc}]}", ""),
        ("", "{accelerators: 'H100:8', max_hourly_cost: 25}", ""),
        ("clouds: [{name: aws, routes: [H100]}]", EIGHT, ""),
        ("datasets: [{name: web, replicas: {aws: 's3://web'}}]", EIGHT, "file_mounts: {/data: 's3://web'}"),
        ("teams: [{name: search, limits: {approval_over_usd_per_hour: '25'}}]", EIGHT, ""),
        ("teams: [{name: search, limits: {max_usd_per_hour: '25'}}]", EIGHT, ""),
    ],
    ids=["pin", "order", "price limit", "route", "data", "approval", "cap"],
)
def test_pins_data_and_rules_still_win(org, rule, resources, more):
    read(8)
    if rule:
        apply_file(rule)
    result = ruled(org.engineer, resources, more)

    assert offers_of(result)[0].site == "aws"
    assert not any("goes before" in outcome.message for outcome in result.outcomes)


def test_a_burst_of_jobs_does_not_count_the_same_gpus(org):
    read(8, 8, 3)
    jobs = [submit(spec_text(resources=EIGHT), org.engineer) for _ in range(4)]

    assert [job.site for job in jobs] == ["hpc", "hpc", "aws", "aws"]
    assert [offers_of(at_dispatch(job))[0].site for job in jobs] == ["hpc", "hpc", "aws", "aws"]


def test_a_sweep_fills_the_room_and_the_rest_is_priced_where_it_will_run(org):
    read(8, 8)
    text = spec_text(resources=EIGHT, more="matrix: {SEED: [1, 2, 3, 4, 5, 6]}")
    previewed = preview_any(text, org.engineer)

    assert previewed.price.usd_per_hour == 2 * 28 + 4 * 20
    assert said(previewed.result, "start") == "hpc has 16 of 16 H100 free: room now for 2 of these 6 jobs."
    assert [job.site for job in submit_sweep(text, org.engineer).jobs.order_by("pk")] == ["hpc"] * 2 + [
        "aws"
    ] * 4


def test_a_job_is_not_sent_back_to_a_cluster_at_which_it_waited_in_vain(org):
    read(8)
    plan = replace(ruled(org.engineer, EIGHT).plan, left=frozenset({"hpc"}))
    assert OwnGpusPolicy().apply(plan, Submission(org.engineer)) is None


def test_of_two_workers_that_saw_the_same_room_only_the_first_takes_it(org):
    first, second = (submit(spec_text(resources=EIGHT), org.engineer) for _ in range(2))
    read(8)
    results = [at_dispatch(job) for job in (first, second)]
    assert [offers_of(result)[0].site for result in results] == ["hpc", "hpc"]

    assert not has_lost_its_room(first.pk, results[0])
    Job.objects.filter(pk=first.pk).update(state=State.LAUNCHING, site="hpc")
    assert has_lost_its_room(second.pk, results[1])
    assert not has_lost_its_room(second.pk, at_dispatch(second))


def test_a_starting_job_does_not_count_as_both_holding_and_waiting(org):
    read(8, 8)
    waits(org, 8, leased_until=timezone.now())
    read(0, 8)
    assert site_for(org) == "hpc"


def test_an_urgent_job_passes_our_backlog_but_not_the_clusters_queue(org):
    urgent = "{accelerators: 'H100:8', priority_class: interactive}"
    read(8)
    job = waits(org, 8, State.QUEUED)
    assert (site_for(org), site_for(org, urgent)) == ("aws", "hpc")
    Job.objects.filter(pk=job.pk).update(state=State.PROVISIONING)
    assert site_for(org, urgent) == "aws"


def test_a_job_that_can_never_fit_keeps_no_room(org):
    read(8)
    waits(org, 16)
    assert site_for(org) == "hpc"
    waits(org, 1)
    assert "earlier jobs want them" in said(ruled(org.engineer, EIGHT, "cloud: hpc"), "start")


def test_on_a_shared_cluster_only_the_stated_gpus_are_ours(org):
    apply_file("clusters: [{name: hpc, gpus: {H100: 8}}]")
    holds(org, 4)
    read(4, 8)

    assert site_for(org) == "aws"
    assert "our jobs may hold only 8" in said(ruled(org.engineer, EIGHT, "cloud: hpc"), "start")


@pytest.mark.parametrize(
    ("nodes", "more", "sentence"),
    [
        ([3], "cloud: hpc", "It would wait: hpc has 3 of 8 H100 free, and it needs 8."),
        ([4, 4], "cloud: hpc", "but too few of its nodes"),
        ([8, 7, 7], "cloud: hpc\nnum_nodes: 2", "but too few of its nodes"),
        ([8, 8], "cloud: hpc\nnum_nodes: 2", "It would start now"),
        ([None], "cloud: hpc", "Whether hpc has room for it now is not known."),
        ([8], "cloud: aws", "aws does not say what is free"),
    ],
)
def test_the_submit_page_says_whether_it_would_start(org, client, nodes, more, sentence):
    read(*nodes)
    client.force_login(org.engineer)
    page = client.post("/jobs/new/review/", {"spec": spec_text(resources=EIGHT, more=more)}).json()

    assert page["review"].count(sentence) == 1
    assert ("Would start now" in page["summary"]) == ("start now" in sentence)


def test_a_job_that_needs_approval_or_is_refused_is_not_said_to_start(org, client):
    read(8)
    client.force_login(org.engineer)
    refused = client.post("/jobs/new/review/", {"spec": spec_text(resources=EIGHT, owner="nobody")}).json()
    assert "start now" not in refused["review"] + refused["summary"]

    apply_file("teams: [{name: search, limits: {approval_over_usd_per_hour: '5'}}]")
    assert said(ruled(org.engineer, EIGHT), "start") == "It would wait for approval."


@pytest.mark.parametrize(("usd", "site"), [(250, "aws"), (280, "hpc")])
def test_a_job_is_not_refused_for_own_gpus_that_its_budget_does_not_cover(org, usd, site):
    read(8)
    apply_file(f"budgets: [{{team: search, usd: {usd}, action: block}}]")
    assert site_for(org, more="max_duration: 10h") == site
