"""What caps and approval measure: GPUs, and dollars an hour."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import timedelta
from decimal import Decimal

from django.conf import settings

from gpuplatform.core.money import dollars, plain, to_micro
from jobs.catalog.placement import Offer
from jobs.limits.in_force import Caps
from jobs.policy.base import Plan


@dataclass(frozen=True)
class Amount:
    gpus: Decimal = Decimal(0)
    usd_per_hour: Decimal = Decimal(0)

    def __add__(self, other: "Amount") -> "Amount":
        return Amount(self.gpus + other.gpus, self.usd_per_hour + other.usd_per_hour)

    def __mul__(self, times: int) -> "Amount":
        return Amount(self.gpus * times, self.usd_per_hour * times)


@dataclass(frozen=True)
class Cap:
    """One measure of what a user or a team may hold at once."""

    holder: str  # "user" or "team"
    key: str  # max_gpus or max_usd_per_hour
    limit: Decimal

    def measure(self, amount: Amount) -> Decimal:
        return amount.gpus if self.key == "max_gpus" else amount.usd_per_hour

    def show(self, value: Decimal) -> str:
        if self.key == "max_gpus":
            return f"{plain(value)} GPU{'' if value == 1 else 's'}"
        return f"{dollars(value)} an hour"

    def __str__(self) -> str:
        return f"the {self.holder}'s cap of {self.show(self.limit)}"


def caps_of(user_caps: Caps, team_caps: Caps) -> list[Cap]:
    return [
        Cap(holder, key, limit)
        for holder, caps in (("user", user_caps), ("team", team_caps))
        for key, limit in (("max_gpus", caps.max_gpus), ("max_usd_per_hour", caps.max_usd_per_hour))
        if limit is not None
    ]


def priced(gpus: Decimal, usd_per_hour: Decimal | None) -> Amount:
    """Caps, approval and budgets all count an unknown price at the assumed rates."""
    if usd_per_hour is None:
        for_gpus = gpus * settings.BUDGET_UNPRICED_USD_PER_GPU_HOUR
        usd_per_hour = for_gpus or settings.BUDGET_UNPRICED_USD_PER_CPU_JOB_HOUR
    return Amount(round(Decimal(gpus), 4), to_micro(usd_per_hour))


def of_offer(offer: Offer) -> Amount:
    """Unless it names a zone, SkyPilot may take the region's dearest."""
    price = offer.usd_per_hour
    if price is not None and offer.dearest_usd_per_hour and not offer.placement.zone:
        price = max(price, offer.dearest_usd_per_hour)
    return priced(offer.placement.gpus, price)


def of_plan(plan: Plan) -> Amount:
    """SkyPilot may take any fallback, at the launch or in a recovery, without asking again."""
    return most(of_offer(option.offer) for option in plan.options)


def most_in_all(price: Decimal, max_duration: timedelta | None, max_cost: Decimal | None) -> Decimal | None:
    """What a job can cost at this price an hour, up to the nearer of its limits. None if it has neither."""
    by_time = price * int(max_duration.total_seconds()) / 3600 if max_duration else None
    return min((to_micro(bound) for bound in (max_cost, by_time) if bound is not None), default=None)


def most(amounts: Iterable[Amount]) -> Amount:
    every = [Amount(), *amounts]
    return Amount(max(each.gpus for each in every), max(each.usd_per_hour for each in every))
