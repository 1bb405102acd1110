"""What happens to a user's access."""

from datetime import timedelta
from typing import Any

from django.conf import settings
from django.contrib.auth import SESSION_KEY
from django.contrib.auth.tokens import PasswordResetTokenGenerator
from django.contrib.sessions.models import Session
from django.db import transaction
from django.urls import reverse
from django.utils import timezone
from django.utils.http import urlsafe_base64_encode

from gpuplatform.accounts.audit import audit
from gpuplatform.accounts.models import ApiToken, User


class PasswordLinkTokens(PasswordResetTokenGenerator):
    """Django's token ends with a new password or a sign-in. Ours also ends with `password_link_at`."""

    def _make_hash_value(self, user: Any, timestamp: int) -> str:
        made_at = user.password_link_at and user.password_link_at.timestamp()
        return f"{super()._make_hash_value(user, timestamp)}:{made_at}"


@transaction.atomic
def set_active(user: User, active: bool, by: User | None) -> None:
    """Sessions, tokens and links end, so that reactivating revives none. Jobs, costs and teams stay."""
    if user.is_active == active:
        return
    user.is_active = active
    user.save(update_fields=["is_active"])
    if not active:
        revoke_password_link(user, by)
        ApiToken.objects.filter(user=user).delete()
        live = Session.objects.filter(expire_date__gt=timezone.now())
        own = [row.pk for row in live.iterator() if row.get_decoded().get(SESSION_KEY) == str(user.pk)]
        Session.objects.filter(pk__in=own).delete()
    audit(by, "user.reactivate" if active else "user.deactivate", user.username)


@transaction.atomic
def password_link(user: User, by: User | None) -> str:
    """An address at which this user chooses a password, once. It ends every earlier one."""
    user.password_link_at = timezone.now()
    user.save(update_fields=["password_link_at"])
    audit(by, "user.password_link", user.username)
    encoded_id = urlsafe_base64_encode(str(user.pk).encode())
    path = reverse("password_link", args=[encoded_id, PasswordLinkTokens().make_token(user)])
    return f"{settings.PUBLIC_URL}{path}"


@transaction.atomic
def revoke_password_link(user: User, by: User | None) -> None:
    if User.objects.filter(pk=user.pk).exclude(password_link_at=None).update(password_link_at=None):
        audit(by, "user.revoke_password_link", user.username)
    user.password_link_at = None


def has_open_password_link(user: User) -> bool:
    made_at = user.password_link_at
    if made_at is None or (user.last_login and user.last_login > made_at):
        return False
    return timezone.now() - made_at <= timedelta(seconds=settings.PASSWORD_RESET_TIMEOUT)
