"""What finance has yet to settle, in the groups that one correction settles."""

from decimal import Decimal
from typing import Any, NamedTuple

from django.db.models import Count, F, QuerySet, Sum

from costs.accrual import ZERO
from costs.models import Entry
from costs.reports.selection import Bucket, Selection

_GROUPS: dict[str, dict[str, F]] = {
    Bucket.UNPRICED: {"place": F("provider"), "gpu": F("accelerator"), "is_spot": F("spot")},
    Bucket.UNATTRIBUTED: {"who": F("username")},
    Bucket.ESTIMATED: {"job_number": F("job"), "name": F("job__name")},
}


class Unsettled(NamedTuple):
    jobs: int
    gpu_hours: Decimal
    usd: Decimal
    groups: list[dict[str, Any]]  # the largest first


def entries(selection: Selection, bucket: str) -> QuerySet[Entry]:
    return selection.but(bucket=bucket, unsettled=True).entries()


def unsettled(selection: Selection, bucket: str, max_groups: int = 5) -> Unsettled:
    found = entries(selection, bucket)
    sums = {"jobs": Count("job", distinct=True), "hours": Sum("gpu_hours"), "dollars": Sum("usd")}
    whole = found.aggregate(**sums)
    keys = _GROUPS[bucket]
    groups = found.values(**keys).annotate(**sums).order_by("-dollars", "-hours", *keys)[:max_groups]
    return Unsettled(
        whole["jobs"], whole["hours"] or ZERO, whole["dollars"] or ZERO, list(groups) if whole["jobs"] else []
    )
