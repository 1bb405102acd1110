from collections.abc import Iterable

from django.db import transaction

from gpuplatform.accounts.models import Team, User
from gpuplatform.notifications.models import InboxItem, Notification


@transaction.atomic
def notify(
    *, key: str, kind: str, to: Iterable[User], title: str, body: str, path: str, team: Team | None = None
) -> bool:
    """Queue a message in the caller's transaction. False if this key was told before."""
    notification, created = Notification.objects.get_or_create(
        key=key, defaults={"kind": kind, "title": title[:300], "body": body, "path": path, "team": team}
    )
    if created:
        InboxItem.objects.bulk_create(
            InboxItem(notification=notification, user=user) for user in set(to) if user.is_active
        )
    return created
