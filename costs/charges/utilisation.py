"""What became of a committed cluster's GPU-hours on each day, and of the dollars that paid for them."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import date
from decimal import Decimal
from typing import NamedTuple

from django.db.models import Sum
from django.utils import timezone

from costs import periods
from costs.accrual import ZERO, Meter
from costs.charges import clusters, commitments, sizes
from costs.models import Commitment, Entry
from gpuplatform.accounts.models import Organisation
from gpuplatform.core import hooks

WORKING, IDLE, UNMEASURED, UNHELD = "Working", "Held but idle", "Held, not measured", "Unheld"
STATES = (WORKING, IDLE, UNMEASURED, UNHELD)
ByState = dict[str, Decimal]
HoursByType = dict[str, ByState]  # by GPU type, in upper case


class Use(NamedTuple):
    price: Decimal
    gpu_hours: ByState  # without `UNHELD` while the cluster's size is unknown
    usd: ByState  # empty while it is unknown

    @property
    def held_gpu_hours(self) -> Decimal:
        return self.gpu_hours[WORKING] + self.gpu_hours[IDLE] + self.gpu_hours[UNMEASURED]

    @property
    def usd_per_held_gpu_hour(self) -> Decimal | None:
        return self.price / self.held_gpu_hours if self.held_gpu_hours else None

    @property
    def usd_per_used_gpu_hour(self) -> Decimal | None:
        """Time without readings is not idle, so it counts as used."""
        used = self.gpu_hours[WORKING] + self.gpu_hours[UNMEASURED]
        return self.price / used if used else None


def add_up(days: Iterable[Use]) -> Use:
    price, gpu_hours, usd = ZERO, defaultdict[str, Decimal](Decimal), defaultdict[str, Decimal](Decimal)
    for day in days:
        price += day.price
        for sums, parts in ((gpu_hours, day.gpu_hours), (usd, day.usd)):
            for state, part in parts.items():
                sums[state] += part
    return Use(price, dict(gpu_hours), dict(usd))


def _held(cluster: str, start: date, end: date) -> dict[date, HoursByType]:
    found: dict[date, HoursByType] = defaultdict(lambda: defaultdict(lambda: dict.fromkeys(STATES, ZERO)))
    for day, by_type in clusters.used(cluster, start, end, "gpu_hours", by="accelerator").items():
        for name, hours in by_type.items():
            found[day][name.upper()][UNMEASURED] += hours

    entries = Entry.objects.filter(day__gte=start, usage_day__range=(start, end))
    here = entries.filter(clusters.is_on(cluster))
    task_day = ("job", "attempt__task", "usage_day")
    anywhere = entries.filter(job__in=here.values("job")).values_list(*task_day).annotate(Sum("gpu_hours"))
    all_hours = {tuple(key): hours for *key, hours in anywhere}
    readings = {
        tuple(key): (Decimal(measured) / 3600, Decimal(idle) / 3600)
        for app in hooks.installed()
        for read in app.measured_use
        for *key, measured, idle in read(here.values("job"), start, end)
    }
    for job, task, day, name, hours in here.values_list(*task_day, "accelerator").annotate(Sum("gpu_hours")):
        measured, idle = readings.get((job, task, day), (ZERO, ZERO))
        if hours > 0 and measured:
            # Readings are a task's for the whole day, of which it may have spent a part elsewhere.
            share = hours / max(all_hours[job, task, day], measured)
            states = found[day][name.upper()]
            states[WORKING] += (measured - idle) * share
            states[IDLE] += idle * share
            states[UNMEASURED] -= measured * share
    return found


def _use(price: Decimal, hours: HoursByType, capacity: ByState | None, rates: ByState) -> Use:
    """The price is shared by GPU-hours. Where every GPU type has a rate, a dearer one bears more of it."""
    for name, total in (capacity or {}).items():
        hours[name][UNHELD] = max(ZERO, total - sum(hours[name].values()))
    gpu_hours = {state: sum((each[state] for each in hours.values()), ZERO) for state in STATES}
    if capacity is None:
        del gpu_hours[UNHELD]
        return Use(price, gpu_hours, {})
    worth = gpu_hours
    if all(name in rates for name, each in hours.items() if any(each.values())):
        worth = {
            state: sum((each[state] * rates.get(name, ZERO) for name, each in hours.items()), ZERO)
            for state in STATES
        }
    whole = sum(worth.values())
    return Use(price, gpu_hours, {state: price * worth[state] / (whole or 1) for state in STATES})


def by_day(cluster: str, month: date) -> dict[date, Use]:
    """The month's days under a term. Today counts, and is priced, as far as it has come."""
    now, zone = timezone.now(), Organisation.current().zone
    size_on = sizes.by_day(cluster)
    held = _held(cluster, month, periods.month_end(month))
    one_gpu = Meter(gpus=Decimal(1), usd=ZERO)
    found = {}
    for term in Commitment.objects.filter(cluster=cluster):
        for day in commitments.days_in(term, month, periods.day_of(now, zone)):
            start, end = periods.midnight(day, zone), periods.midnight(day + periods.DAY, zone)
            length, elapsed = (one_gpu.after(until - start).gpu_hours for until in (end, min(end, now)))
            price = term.usd_per_month / periods.month_end(month).day * (elapsed / length if length else 1)
            counts, rates = size_on(day)
            capacity = {name: count * elapsed for name, count in counts.items()} if counts else None
            found[day] = _use(price, held[day], capacity, rates)
    return found
