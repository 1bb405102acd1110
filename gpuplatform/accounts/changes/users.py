"""What happens to a user's access."""

from django.conf import settings
from django.contrib.auth import SESSION_KEY
from django.contrib.auth.tokens import default_token_generator
from django.contrib.sessions.models import Session
from django.db import transaction
from django.urls import reverse
from django.utils import timezone
from django.utils.http import urlsafe_base64_encode

from gpuplatform.accounts.audit import audit
from gpuplatform.accounts.models import ApiToken, User


@transaction.atomic
def set_active(user: User, active: bool, by: User | None) -> None:
    """Sessions and tokens are deleted, so that reactivating revives none. Jobs, costs and teams stay."""
    if user.is_active == active:
        return
    user.is_active = active
    user.save(update_fields=["is_active"])
    if not active:
        ApiToken.objects.filter(user=user).delete()
        live = Session.objects.filter(expire_date__gt=timezone.now())
        own = [row.pk for row in live.iterator() if row.get_decoded().get(SESSION_KEY) == str(user.pk)]
        Session.objects.filter(pk__in=own).delete()
    audit(by, "user.reactivate" if active else "user.deactivate", user.username)


def password_link(user: User, by: User | None) -> str:
    """An address at which this user chooses a password, once."""
    audit(by, "user.password_link", user.username)
    encoded_id = urlsafe_base64_encode(str(user.pk).encode())
    path = reverse("password_link", args=[encoded_id, default_token_generator.make_token(user)])
    return f"{settings.PUBLIC_URL}{path}"
