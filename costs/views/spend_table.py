"""The table of a spend page, by one group or two."""

from decimal import Decimal
from typing import Any, NamedTuple

from costs.accrual import ZERO
from costs.reports import totals
from costs.reports.dimensions import PERIODS
from costs.reports.links import row_url, team_url
from costs.reports.selection import Selection
from costs.reports.totals import Breakdown, Spend
from gpuplatform.accounts.models import Team

MAX_ROWS = 250


class TableRow(NamedTuple):
    keys: tuple[str, ...]
    spend: Spend
    corrected_usd: Decimal  # the part of it that is for closed months
    share: int | None
    change: int | None
    jobs_url: str | None
    page_url: str | None


def share(part: Decimal, whole: Decimal) -> int | None:
    return round(part / whole * 100) if whole > 0 and 0 <= part <= whole else None


def table(selection: Selection, groups: list[str], spent: Breakdown, earlier: Breakdown) -> dict[str, Any]:
    """`spent` and `earlier` are by these groups."""
    ordered = totals.in_order(spent, groups)
    # A row that a correction has made negative has no share, and enlarges no other's.
    charged_usd = sum((spend.usd for spend in spent.values() if spend.usd > 0), ZERO)
    corrected = {}
    if selection.corrections is not False:
        corrected = totals.breakdown(selection.but(corrections=True), *groups)
    with_page = _team_names(selection) if groups == ["team"] else set()
    rows = [
        TableRow(
            keys,
            spend,
            corrected_usd=corrected.get(keys, Spend()).usd,
            share=share(spend.usd, charged_usd),
            change=totals.percent_change(spend.jobs_usd, earlier.get(keys, Spend()).jobs_usd),
            jobs_url=row_url(selection, groups, keys),
            page_url=team_url(selection, keys[0]) if keys[0] in with_page else None,
        )
        for keys, spend in ordered[:MAX_ROWS]
    ]
    return {
        "rows": rows,
        "rows_left_out": len(ordered) - len(rows),
        "is_over_time": any(group in PERIODS for group in groups),
        "corrected": totals.add_up(corrected.values()) if selection.corrections is None else None,
    }


def _team_names(selection: Selection) -> set[str]:
    """One's own job in another team brings that team into the ranking, but does not open its page."""
    assert selection.viewer
    return set(Team.objects.visible_to(selection.viewer).values_list("name", flat=True))
