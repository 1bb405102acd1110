from decimal import Decimal
from random import Random

import pytest

from costs import tasks
from costs.charges import commitments
from costs.finance import corrections, statements
from costs.imports.importing import import_jobs
from costs.models import Charge, Commitment, ExpiredClusterUsage
from gpuplatform.core.problems import Refusal
from jobs.catalog.models import Cluster
from jobs.models import Job
from tests.costs.charges.support import IN_JULY, IN_JUNE, JUNE, commit, on_lab, statement, two_teams
from tests.costs.imports.support import undo
from tests.costs.support import at, billed, column_sum, exported, get, purge_after_notice

UNUSED = "unused_commitment"
SHARED = [
    ("search/ranking", "usage", "6000.00"),
    ("search/ranking", UNUSED, "4000.00"),
    ("vision/detection", "usage", "3000.00"),
    ("vision/detection", UNUSED, "2000.00"),
]


def unused(org, **query):
    return {owner: usd for owner, _, usd in statement(org.finance, kind=UNUSED, **query)}


def test_pro_rata_the_statement_adds_up_to_the_price(org):
    two_teams(org)
    commit()
    assert statement(org.finance, **IN_JUNE) == SHARED
    statements.close(JUNE, org.finance)
    assert statement(org.finance, **IN_JUNE) == SHARED
    assert str(column_sum(exported(org.finance, "statement", **IN_JUNE), "total_usd")) == "15000.00"
    assert commit().changes == commitments.post("lab") == []


def test_a_term_that_starts_in_mid_month_is_prorated_and_leaves_out_earlier_jobs(org):
    two_teams(org)
    commit("{usd_per_month: 15000, from: 2026-06-16}")
    assert unused(org, **IN_JUNE) == {"vision/detection": "4500.00"}


def test_this_month_accrues_by_the_day_and_is_unattributed_while_no_job_ran(org, time_machine):
    commit("{usd_per_month: 3100, from: 2026-07-01}")
    assert unused(org) == {"unattributed": "1000.00"}
    assert get(org.finance, "summary")["unattributed_usd"] == "1000.00"
    time_machine.move_to(at("2026-07-11T00:00"), tick=False)
    on_lab(org, org.ranking, "2026-07-02T00:00", 300)
    tasks.post_commitments()
    assert unused(org) == {"search/ranking": "800.00"}
    assert Charge.objects.count() == 1


def test_a_cost_owner_bears_it_or_gets_back_what_jobs_paid_too_much(org):
    two_teams(org)
    commit("{usd_per_month: 8000, from: 2026-06-01, to: 2026-06-30, unused_to: vision/detection}")
    assert unused(org) == {"vision/detection": "-1000.00"}


def test_closing_posts_what_is_due(org):
    commit()
    two_teams(org)
    statements.close(JUNE, org.finance)
    assert statement(org.finance, **IN_JUNE) == SHARED


def test_correcting_a_job_of_a_closed_month_moves_the_unused_part_with_it(org):
    job, _ = two_teams(org)
    commit()
    statements.close(JUNE, org.finance)
    corrections.set_rate(job.attempts.all(), Decimal(300), True, corrections.Signature(org.finance, "why"))
    assert statement(org.finance, **IN_JUNE) == SHARED
    assert statement(org.finance, corrections="true", usage_month="2026-06", **IN_JULY) == [
        ("search/ranking", "correction", "-3000.00"),
        ("search/ranking", UNUSED, "500.00"),
        ("vision/detection", UNUSED, "2500.00"),
    ]


@pytest.mark.parametrize("provider", ["lab", "aws"])
def test_only_its_own_jobs_count_and_retention_changes_nothing(org, time_machine, provider):
    two_teams(org, provider=provider)
    on_lab(org, org.ranking, "2026-06-03T00:00", 70, provider=provider, cluster="other")
    billed(org.engineer, org.ranking, "2026-06-03T00:00", 1, provider="aws")
    commit(more=f", provider: {provider}")
    time_machine.move_to(at("2027-08-01T00:00"), tick=False)
    assert purge_after_notice() == 4
    assert commitments.post("lab") == []
    assert unused(org, provider=provider) == {"search/ranking": "4000.00", "vision/detection": "2000.00"}


def test_a_term_cannot_begin_where_removed_jobs_left_no_cluster(org, time_machine):
    two_teams(org, provider="coreweave")
    time_machine.move_to(at("2027-08-01T00:00"), tick=False)
    purge_after_notice()
    ExpiredClusterUsage.objects.filter(usage_day__lt="2026-06-16").delete()  # as an earlier release left it
    with pytest.raises(Refusal, match="lab up to 2026-06-02 is unknown"):
        commit(more=", provider: coreweave")
    assert not Charge.objects.exists()
    commit("{usd_per_month: 15000, from: 2026-06-16}", more=", provider: coreweave")
    assert unused(org, **IN_JUNE) == {"vision/detection": "4500.00"}


def test_a_term_stays_valid_while_retention_removes_its_providers_other_jobs(org, time_machine):
    billed(org.engineer, org.ranking, "2026-06-03T00:00", 1, provider="aws")
    commit(more=", provider: aws")
    time_machine.move_to(at("2027-08-01T00:00"), tick=False)
    assert purge_after_notice() == 1
    assert commit(more=", provider: aws").changes == []


@pytest.mark.parametrize("more", ["", ", provider: coreweave"])
def test_imported_jobs_count_until_they_are_undone(org, time_machine, more):
    commit(more=more)
    row = "1,search/ranking,lab,H100,1,2026-06-02T00:00Z,2026-06-02T10:00Z,100"
    imported = import_jobs(
        f"job_id,cost_owner,provider,accelerator,gpus,start,end,usd_per_hour\n{row}".encode()
    )
    time_machine.move_to(at("2027-08-01T00:00"), tick=False)
    purge_after_notice()
    commitments.post_due()
    assert (unused(org), Job.objects.count()) == ({"search/ranking": "14000.00"}, 0)
    undo(imported.import_id, org.finance)
    commitments.post_due()
    assert unused(org) == {"unattributed": "15000.00"}


def test_a_renewal_keeps_the_past_and_a_removal_takes_it_back_with_a_warning(org):
    commit("{usd_per_month: 3000, from: 2026-06-01}")
    statements.close(JUNE, org.finance)
    renewed = (
        "[{usd_per_month: 3000, from: 2026-06-01, to: 2026-07-05}, {usd_per_month: 6100, from: 2026-07-06}]"
    )
    assert commit(renewed).notes == []
    assert unused(org, **IN_JULY) == {"unattributed": "1467.74"}
    assert "restates 1 closed month" in commit("[]", dry_run=True).notes[0]
    assert unused(org, **IN_JULY) == {"unattributed": "1467.74"}
    commit("[]")
    assert (unused(org, **IN_JUNE), unused(org, **IN_JULY)) == (
        {"unattributed": "3000.00"},
        {"unattributed": "-3000.00"},
    )


def test_deleting_the_cluster_or_changing_its_provider_restates_nothing(org):
    commit()
    Cluster.objects.filter(name="lab").update(provider="coreweave")
    assert commitments.post("lab") == []
    Cluster.objects.filter(name="lab").delete()
    assert commitments.post("lab") == []
    assert unused(org, provider="lab") == {"unattributed": "15000.00"}


@pytest.mark.parametrize(
    ("term", "said"),
    [
        ("{usd_per_month: 0, from: 2026-06-01}", "usd_per_month: Give a price above 0"),
        ("{usd_per_month: 1}", "from: This key is missing"),
        ("{usd_per_month: 1, from: 1.6.2026}", "from: Write a day as"),
        ("{usd_per_month: 1, from: 0206-06-01}", "from: Give a day in 2000 or later"),
        ("{usd_per_month: 1, from: 2026-06-02, to: 2026-06-01}", "to: The term ends before it begins"),
        ("{usd_per_month: 1, from: 2026-06-01, unused_to: search/rankng}", "Did you mean 'search/ranking'"),
        ("[{usd_per_month: 1, from: 2026-06-01}, {usd_per_month: 2, from: 2026-07-01}]", "overlaps the term"),
    ],
)
def test_a_bad_term_is_refused_on_its_line(org, term, said):
    with pytest.raises(Refusal) as refused:
        commit(term)
    [problem] = refused.value.problems
    assert said in problem.message
    assert problem.line == 2
    assert not Commitment.objects.exists()


def test_shares_add_up_and_are_within_a_millionth():
    random = Random(1)
    for _ in range(300):
        usd = Decimal(random.randrange(-(10**11), 10**11)) / 10**6
        weights = {owner: Decimal(random.randrange(1, 10**9)) for owner in range(1, random.randrange(2, 9))}
        shares = commitments.pro_rata(usd, weights)
        assert sum(shares.values()) == usd
        for owner, share in shares.items():
            assert abs(share - usd * weights[owner] / sum(weights.values())) <= Decimal("0.000001")
