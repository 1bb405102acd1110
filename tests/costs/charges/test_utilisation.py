from datetime import date, timedelta
from decimal import Decimal

from costs import clock, ledger
from costs.charges import sizes, utilisation
from costs.charges.utilisation import STATES, UNHELD
from jobs.catalog.models import Cluster
from reaper.models import DailyUse
from tests.costs.charges.support import JULY, JUNE, commit, on_lab
from tests.costs.support import at
from tests.support.organisation import make_attempt

SECOND = date(2026, 6, 2)
TERM = "{usd_per_month: 14400, from: 2026-06-01}"


def measure(job, hours, idle):
    DailyUse.objects.create(
        job=job,
        day=SECOND,
        measured_gpu_seconds=hours * 3600,
        used_gpu_seconds=0,
        idle_gpu_seconds=idle * 3600,
        unpriced_idle_gpu_seconds=0,
        idle_usd=0,
    )


def in_order(by_state):
    return [round(by_state[state], 2) for state in STATES]


def test_a_day_is_split_into_hours_and_dollars_and_unmeasured_time_is_not_idle(org):
    commit(TERM)
    measure(on_lab(org, org.ranking, "2026-06-02T00:00", 200, gpus=8), hours=60, idle=20)
    days = utilisation.by_day("lab", JUNE)
    assert in_order(days[SECOND].gpu_hours) == [40, 20, 20, 112]
    assert in_order(days[SECOND].usd) == [100, 50, 50, 280]
    assert (days[SECOND].usd_per_used_gpu_hour, days[SECOND].usd_per_held_gpu_hour) == (8, 6)
    assert days[JUNE].usd_per_used_gpu_hour is None
    month = utilisation.add_up(days.values())
    assert (month.price, sum(month.usd.values()), sum(month.gpu_hours.values())) == (14400, 14400, 8 * 720)


def test_readings_of_a_day_spent_partly_elsewhere_are_shared_by_hours(org):
    commit(TERM)
    job = on_lab(org, org.ranking, "2026-06-02T00:00", 25)
    make_attempt(job, at("2026-06-02T10:00"), 10, provider="aws")
    ledger.post([job.pk])
    measure(job, hours=20, idle=4)
    assert in_order(utilisation.by_day("lab", JUNE)[SECOND].gpu_hours) == [8, 2, 0, 182]


def test_a_dearer_gpu_bears_more_of_the_price(org):
    commit(TERM, "{H100: 1, L4: 1}", ", usd_per_gpu_hour: {H100: 3, L4: 1}")
    on_lab(org, org.ranking, "2026-06-02T00:00", 72, hours=24)
    assert in_order(utilisation.by_day("lab", JUNE)[SECOND].usd) == [0, 0, 360, 120]


def test_today_counts_until_now(org):
    commit("{usd_per_month: 3100, from: 2026-07-09}")
    days = utilisation.by_day("lab", JULY).values()
    assert [(day.price, day.gpu_hours[UNHELD]) for day in days] == [(100, 192), (50, 96)]


def test_without_the_clusters_size_nothing_is_called_unheld(org):
    commit(TERM, "{}", ", usd_per_gpu_hour: {H100: 3}")
    on_lab(org, org.ranking, "2026-06-02T00:00", 30)
    day = utilisation.by_day("lab", JUNE)[SECOND]
    assert (UNHELD in day.gpu_hours, day.usd, day.usd_per_used_gpu_hour) == (False, {}, Decimal(48))


def test_a_cluster_that_grows_or_goes_leaves_its_past_days_as_they_were(org, monkeypatch):
    with monkeypatch.context() as earlier:
        for day, gpus in ((SECOND, 8), (SECOND + timedelta(1), 8), (SECOND + timedelta(2), 16)):
            commit(TERM, f"{{H100: {gpus}}}")
            earlier.setattr(clock, "today", lambda day=day: day)
            sizes.record()
    Cluster.objects.filter(name="lab").delete()
    unheld = [day.gpu_hours[UNHELD] / 24 for day in utilisation.by_day("lab", JUNE).values()]
    assert unheld == [8] * 3 + [16] * 27
