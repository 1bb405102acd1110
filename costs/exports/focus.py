"""FOCUS 1.2, the FinOps Foundation's format for billing data: one row for each daily total or charge."""

import json
from collections.abc import Iterator
from zoneinfo import ZoneInfo

from costs import periods
from costs.exports.layouts import COST_OWNER, DAY_ORDER, TEAM, as_at_closing, days
from costs.exports.writing import from_sql, text_column
from costs.models import USAGE, ChargeKind, Statement
from costs.reports.selection import Selection
from costs.reports.totals import one_snapshot
from gpuplatform.accounts.models import Organisation
from jobs.spec.model import COST_OWNER_LABEL

_PROVIDER = f"coalesce({text_column('provider')}, 'unknown')"
_HAS_GPUS = "(accelerator <> '' OR gpu_hours <> 0)"
_QUANTITY = f"CASE WHEN {_HAS_GPUS} THEN gpu_hours ELSE round(seconds / 3600.0, 6) END"
_UNIT = f"CASE WHEN {_HAS_GPUS} THEN 'GPU-Hours' ELSE 'Hours' END"

COLUMNS = {
    "BillingAccountId": "'gpuplatform'",
    "BillingAccountName": "'gpuplatform'",
    "BillingCurrency": "'USD'",
    "BillingPeriodStart": "billing.month_start",
    "BillingPeriodEnd": "billing.month_end",
    "ChargePeriodStart": "charge.day_start",
    "ChargePeriodEnd": "charge.day_end",
    "ChargeCategory": "'Usage'",
    "ChargeClass": "CASE WHEN usage_day <> day THEN 'Correction' END",
    "ChargeFrequency": "'Usage-Based'",
    "ChargeDescription": """concat_ws(' ', CASE WHEN spot THEN 'Spot' ELSE 'On-demand' END,
        nullif(accelerator, ''), 'compute', CASE WHEN NOT priced THEN '(unpriced)' END)""",
    # FOCUS allows no empty cost, so an unpriced charge reads 0 and x_Unpriced says why.
    "BilledCost": "usd",
    "EffectiveCost": "usd",
    "ContractedCost": "usd",
    # Spot is billed at its list price. Where none is known, the agreed price stands in for it.
    "ListCost": "CASE WHEN spot THEN usd ELSE usd + saved_usd END",
    "PricingQuantity": _QUANTITY,
    "PricingUnit": _UNIT,
    "ConsumedQuantity": _QUANTITY,
    "ConsumedUnit": _UNIT,
    "InvoiceId": "NULL",
    "InvoiceIssuerName": _PROVIDER,
    "ProviderName": _PROVIDER,
    "PublisherName": _PROVIDER,
    "ServiceCategory": "'Compute'",
    "ServiceSubcategory": "'Virtual Machines'",
    "ServiceName": "'GPU compute'",
    "x_Team": TEAM,
    "x_CostOwner": COST_OWNER,
    "x_Accelerator": text_column("accelerator"),
    "x_GpuHours": "gpu_hours",
    "x_Spot": "spot::text",
    "x_Unpriced": "(NOT priced)::text",
    "x_Estimated": "estimated::text",
    "PricingCategory": "CASE WHEN spot THEN 'Dynamic' ELSE 'Standard' END",
    # FOCUS wants a user's tag unaltered, and a prefix on one that the provider adds.
    "Tags": f"""nullif(json_strip_nulls(json_build_object(
        '{COST_OWNER_LABEL}', owner.name, 'gpuplatform/team', team.name))::text, '{{}}')""",
}
# Where the row of a charge differs from that of jobs. FOCUS allows no consumed quantity outside `Usage`.
_KIND_LABELS = " ".join(f"WHEN '{kind}' THEN '{label}'" for kind, label in ChargeKind.choices)
_OF_CHARGES = {
    "ChargePeriodEnd": "charge.month_end",
    "ChargeCategory": f"""CASE WHEN kind = '{ChargeKind.ADJUSTMENT}' AND usd < 0 THEN 'Credit'
        ELSE 'Adjustment' END""",
    "ChargeFrequency": f"""CASE kind WHEN '{ChargeKind.UNUSED_COMMITMENT}' THEN 'Recurring'
        ELSE 'One-Time' END""",
    "ChargeDescription": f"CASE kind {_KIND_LABELS} END",
    "PricingQuantity": "NULL",
    "PricingUnit": "NULL",
    "ConsumedQuantity": "NULL",
    "ConsumedUnit": "NULL",
    "x_Spot": "NULL",
    "PricingCategory": "NULL",
}
COLUMNS |= {
    name: f"CASE kind WHEN '{USAGE}' THEN {COLUMNS[name]} ELSE {sql} END" for name, sql in _OF_CHARGES.items()
}

_CALENDAR = (
    "json_to_recordset(%s) AS {}(date date, day_start text, day_end text, month_start text, month_end text)"
)


def _calendar(selection: Selection) -> str:
    """The bounds of each day and of its month, in UTC. A closed month keeps the zone it was closed in."""
    used_days = set()
    for source in [*selection.usage(), selection.charges()]:
        for day, usage_day in source.values_list("day", "usage_day").distinct():
            used_days |= {day, usage_day}
    closed_in = {month: ZoneInfo(name) for month, name in Statement.objects.values_list("month", "timezone")}
    current = Organisation.current().zone
    calendar = []
    for day in used_days:
        month = periods.month_of(day)
        bounds = {
            "day_start": day,
            "day_end": day + periods.DAY,
            "month_start": month,
            "month_end": periods.next_month(day),
        }
        zone = closed_in.get(month, current)
        times = {
            name: f"{periods.midnight(bound, zone):%Y-%m-%dT%H:%M:%SZ}" for name, bound in bounds.items()
        }
        calendar.append({"date": day.isoformat(), **times})
    return json.dumps(calendar)


def focus(selection: Selection) -> Iterator[bytes]:
    with one_snapshot():
        calendar = _calendar(selection)
        rest, params = days(selection)
        dated = f"""JOIN {_CALENDAR.format("billing")} ON billing.date = day
                    JOIN {_CALENDAR.format("charge")} ON charge.date = usage_day"""
        columns = as_at_closing(selection, COLUMNS, "PricingCategory", "Tags")
        yield from from_sql(columns, f"{rest} {dated} {DAY_ORDER}", [*params, calendar, calendar])
