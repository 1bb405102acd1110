"""Only the latest week is ever due, and a message's key lets it out once, whoever else is sending."""

from collections import defaultdict
from datetime import date, datetime, timedelta
from zoneinfo import ZoneInfo

from django.utils import timezone

from costs import periods
from costs.digest.message import compose
from costs.periods import DAY
from costs.reports import totals
from costs.reports.selection import Selection
from gpuplatform.accounts.models import Membership, Organisation, Team, User
from gpuplatform.notifications import topics
from gpuplatform.notifications.models import Notification
from gpuplatform.notifications.outbox import notify

DUE_ON_MONDAY_AT = timedelta(hours=8)


def due_week(now: datetime, zone: ZoneInfo) -> date:
    """The Monday of the latest week whose digest is due."""
    return periods.week_of((now.astimezone(zone) - DUE_ON_MONDAY_AT).date()) - 7 * DAY


def send_due() -> None:
    organisation = Organisation.current()
    monday = due_week(timezone.now(), organisation.zone)
    readers = _readers()
    keys = {f"digest:{team.pk}:{monday}": team for team in readers}
    for sent in Notification.objects.filter(key__in=keys).values_list("key", flat=True):
        del keys[sent]
    two_weeks = Selection(start=monday - 7 * DAY, end=monday + 6 * DAY)
    for key, team in keys.items():
        if not any(totals.total(two_weeks.but(team=team.name))):
            continue
        with totals.one_snapshot():
            message = compose(team, monday)
        to, is_sample = readers[team], organisation.is_sample
        notify(key=key, kind="digest.weekly", to=to, team=team, inbox_only=is_sample, **message)


def _readers() -> dict[Team, list[User]]:
    leading = Membership.objects.filter(is_lead=True, user__is_active=True).select_related("team", "user")
    willing = set(topics.wanting({membership.user for membership in leading}, "digest"))
    readers = defaultdict(list)
    for membership in leading:
        if membership.user in willing:
            readers[membership.team].append(membership.user)
    return readers
