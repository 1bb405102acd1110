"""Whatever happens to the ledger, page, API and exports tell the same story."""

from collections import Counter
from contextlib import suppress
from datetime import date, timedelta
from decimal import Decimal
from fractions import Fraction

from django.db import transaction
from hypothesis import Phase, example, given, settings
from hypothesis import strategies as st

from costs import ledger, periods
from costs.finance import corrections, statements
from costs.finance.cents import to_cents
from costs.finance.corrections import Signature
from costs.models import Entry
from gpuplatform.core.problems import Refusal
from jobs.models import Attempt, Job
from jobs.states import State
from tests.costs.support import assert_totals_match_entries, at, column_sum, exported, get, revise, set_zone
from tests.support.organisation import make_attempt, make_job

# Around here October ends, and clocks go back in Berlin (25 October), New York and Havana (1 November).
FIRST = at("2026-10-24T00:00")
OCTOBER = {"from": "2026-10-01", "to": "2026-10-31"}
LAYOUTS = ("records", "daily", "statement", "focus")
FOUR_DAYS = {"length": timedelta(days=4), "usd_per_hour": None, "provider": "aws", "estimated": True}

zones = st.sampled_from(["UTC", "America/New_York", "Europe/Berlin", "America/Havana", "Asia/Kathmandu"])
rates = st.decimals("0.000001", 40, places=6)
lengths = st.timedeltas(timedelta(0), timedelta(days=4))
attempts = st.fixed_dictionaries(
    {
        "length": lengths,
        "usd_per_hour": rates | st.none(),
        "gpus": st.sampled_from([Decimal(1), Decimal(0), Decimal("0.5"), Decimal(3)]),
        "provider": st.sampled_from(["aws", "gcp"]),
        "spot": st.booleans(),
        "estimated": st.booleans(),
    }
)
jobs = st.tuples(st.integers(0, 9 * 86400), st.integers(0, 2), st.lists(attempts, max_size=2), st.booleans())
steps = st.tuples(
    st.sampled_from(["close", "rate", "owner", "end", "accept", "zone", "wait", "repost"]),
    st.integers(0, 5),
    rates,
    lengths,
    zones,
)
filters = st.sampled_from(
    [
        {},
        {"team": "search"},
        {"provider": "aws"},
        {"user": "eng1"},
        {"bucket": "unpriced"},
        {"cost_owner": "unattributed"},
        {"corrections": "true"},
    ]
)
ranges = st.sampled_from(
    [
        OCTOBER,
        {"from": "2026-11-01", "to": "2026-12-31"},
        {"from": "2026-10-26", "to": "2026-11-01"},
        {"from": "2026-10-01", "to": "2026-12-31"},
    ]
)


def make(org, offset, owner, its_attempts, live):
    start = FIRST + timedelta(seconds=offset)
    user, cost_owner = [
        (org.engineer, org.ranking),
        (org.other_engineer, org.detection),
        (org.engineer, None),
    ][owner]
    job = make_job(
        user, cost_owner, State.RUNNING if live else State.FAILED, ended_at=None if live else start
    )
    for fields in map(dict, its_attempts):
        end = start + fields.pop("length")
        make_attempt(job, start, ended_at=end, **fields)
        start = end + timedelta(minutes=7)
    if live:
        make_attempt(job, start, usd_per_hour="0.526")
    return job


def take(step, org, made, time_machine):
    kind, index, rate, length, zone = step
    job, signed = made[index % len(made)], Signature(org.finance, "because")
    with suppress(Refusal):
        match kind:
            case "close":
                statements.close(date(2026, 10, 1), org.finance)
            case "rate":
                corrections.set_rate(job.attempts.all(), rate, True, signed)
            case "owner":
                corrections.assign_owner(
                    Job.objects.filter(pk=job.pk), [org.ranking, org.detection][index % 2], signed
                )
            case "end" if last := job.attempts.last():
                job.attempts.filter(pk=last.pk).update(ended_at=last.started_at + length, needs_posting=True)
            case "accept":
                corrections.accept_estimates(job.attempts.all(), signed)
            case "zone":
                set_zone(zone)
            case "wait":
                time_machine.shift(length)
            case "repost":
                revise(job)
    ledger.post_due()


def exact_cost(attempt):
    seconds = Fraction(attempt.duration // timedelta(microseconds=1), 1_000_000)
    return Fraction(attempt.usd_per_hour or 0) * seconds / 3600


def assert_all_agree(user, client, query):
    summary = get(user, "summary", group_by="cost_owner", **query)
    usd, gpu_hours = Decimal(summary["total_usd"]), Decimal(summary["gpu_hours"])
    by_owner = {row["key"]: Decimal(row["total_usd"]) for row in summary["rows"] if Decimal(row["total_usd"])}

    client.force_login(user)
    assert client.get("/costs/", query).context["total"][:2] == (usd, gpu_hours)
    for group in ("user", "month", "day"):
        assert column_sum(get(user, "summary", group_by=group, **query)["rows"], "total_usd") == usd
    for rows in (
        get(user, "records", **query)["results"],
        exported(user, **query),
        exported(user, "daily", **query),
    ):
        found = Counter()
        for row in rows:
            found[row["cost_owner"]] += Decimal(row["total_usd"] or 0)
        assert {owner: amount for owner, amount in found.items() if amount} == by_owner
        assert column_sum(rows, "gpu_hours") == gpu_hours
        for bucket in ("unpriced_gpu_hours", "estimated_usd"):
            assert column_sum(rows, bucket) == Decimal(summary[bucket])
    focus = exported(user, "focus", **query)
    assert (column_sum(focus, "BilledCost"), column_sum(focus, "x_GpuHours")) == (usd, gpu_hours)

    lines = exported(user, "statement", **query)
    assert all(Decimal(line["total_usd"]).as_tuple().exponent == -2 for line in lines)
    assert column_sum(lines, "gpu_hours") == gpu_hours
    # A closed month has been rounded on its own.
    october = (
        Decimal(get(user, "summary", **(query | OCTOBER))["total_usd"])
        if query["from"] == OCTOBER["from"]
        else 0
    )
    assert column_sum(lines, "total_usd") in (
        to_cents(usd),
        to_cents(Decimal(october)) + to_cents(usd - october),
    )


# Shrinking an example of this size takes minutes.
@settings(max_examples=10, phases=[Phase.explicit, Phase.generate])
@example(
    zone="America/New_York",
    specs=[(6 * 86400, 2, [FOUR_DAYS], True), (7 * 86400, 0, [FOUR_DAYS, FOUR_DAYS], False)],
    closes=True,
    history=[
        (kind, index, Decimal("1.000001"), timedelta(hours=30), "Asia/Kathmandu")
        for index, kind in enumerate(["rate", "end", "owner", "accept", "zone", "wait", "repost"])
    ],
    dates={"from": "2026-11-01", "to": "2026-12-31"},
    only={},
)
@given(
    zone=zones,
    specs=st.lists(jobs, min_size=2, max_size=4),
    closes=st.booleans(),
    history=st.lists(steps, min_size=2, max_size=6),
    dates=ranges,
    only=filters,
)
def test_page_api_and_exports_agree(org, client, time_machine, zone, specs, closes, history, dates, only):
    with transaction.atomic():
        time_machine.move_to(at("2026-11-12T03:00"), tick=False)
        set_zone(zone)
        made = [make(org, *spec) for spec in specs]
        ledger.post_due()
        ledger.post_unrecorded()
        if closes:
            statements.close(periods.month_of(FIRST.date()), org.finance)
            frozen = [get(org.finance, "export", layout=layout, **OCTOBER) for layout in LAYOUTS]
        for step in history:
            take(step, org, made, time_machine)

        for attempt in Attempt.objects.all():
            posted = sum(Entry.objects.filter(attempt=attempt).values_list("usd", flat=True))
            assert abs(Fraction(posted) - exact_cost(attempt)) <= Fraction(1, 2_000_000)
        assert_totals_match_entries()
        assert_all_agree(org.finance, client, dates | only)
        assert_all_agree(org.engineer, client, dates)
        if closes:
            assert [get(org.finance, "export", layout=layout, **OCTOBER) for layout in LAYOUTS] == frozen
        client.cookies.clear()
        transaction.set_rollback(True)
