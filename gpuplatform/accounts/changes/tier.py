"""The tier, and how long it keeps records."""

from datetime import datetime, timedelta

from django.db import transaction
from django.utils import timezone

from gpuplatform.accounts.audit import audit
from gpuplatform.accounts.models import Organisation, Tier, User

RETENTION_DAYS: dict[str, int] = {Tier.TEAM: 90, Tier.SCALE: 365, Tier.ENTERPRISE: 365}
GRACE = timedelta(days=7)


@transaction.atomic
def change_tier(tier: str, by: User | None, now: datetime | None = None) -> Organisation:
    """The tier changes at once. A shorter retention waits a week, so that a mistake costs no records."""
    Organisation.current()
    organisation = Organisation.objects.select_for_update().get()
    was = organisation.tier
    if tier != was:
        shorter = RETENTION_DAYS[tier] < RETENTION_DAYS[was]
        organisation.tier = tier
        organisation.retention_lowers_at = (now or timezone.now()) + GRACE if shorter else None
        organisation.save(update_fields=["tier", "retention_lowers_at"])
        audit(by, "tier.change", tier, was=was, retention_lowers_at=organisation.retention_lowers_at)
    return organisation


def retention_days(now: datetime) -> int:
    organisation = Organisation.current()
    if organisation.retention_lowers_at and now < organisation.retention_lowers_at:
        return max(RETENTION_DAYS.values())
    return RETENTION_DAYS[organisation.tier]


def describe_change(was: str, organisation: Organisation) -> str:
    """It names no time of day, so that a dry run and the real one say the same."""
    sentence = f"Changed the tier from {was} to {organisation.tier}."
    if organisation.retention_lowers_at is None:
        return sentence
    day = organisation.retention_lowers_at.astimezone(organisation.zone)
    return (
        f"{sentence} From {day:%Y-%m-%d}, jobs that ended over {RETENTION_DAYS[organisation.tier]} "
        "days ago are removed with their cost records and logs. Totals and closed statements stay."
    )
