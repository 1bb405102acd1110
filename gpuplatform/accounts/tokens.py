"""API tokens: named, stored as a hash, expiring and revocable."""

from datetime import timedelta

from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils import timezone
from knox.auth import TokenAuthentication
from knox.models import AuthToken
from rest_framework.exceptions import AuthenticationFailed

from gpuplatform.accounts.audit import audit
from gpuplatform.accounts.models import ApiToken, User

DEFAULT_DAYS = 90
MAX_DAYS = 365
PREFIX = "gpu_"  # lets a secret scanner recognise a leaked token
REFUSED = "This token is unknown, expired or revoked. Make a new one under API tokens."


@transaction.atomic
def issue_token(user: User, name: str, days: int = DEFAULT_DAYS, *, by: User | None = None) -> str:
    """Return the token's text, which is kept nowhere."""
    token, text = ApiToken.objects.create(user=user, expiry=timedelta(days=days), prefix=PREFIX, name=name)
    audit(by, "token.create", user.username, name=name, expires=token.expiry)
    return str(text)


@transaction.atomic
def revoke_token(token: ApiToken, by: User | None) -> None:
    audit(by, "token.revoke", token.user.username, name=token.name)
    token.delete()


def live_tokens(user: User) -> QuerySet[ApiToken]:
    tokens: QuerySet[ApiToken] = ApiToken.objects.filter(user=user, expiry__gt=timezone.now())
    return tokens.order_by("-created")


class BearerAuthentication(TokenAuthentication):  # type: ignore[misc]
    def authenticate_credentials(self, token: bytes) -> tuple[User, AuthToken]:
        # Knox decodes and looks up whatever it is given.
        if not token.replace(b"_", b"").isalnum():
            raise AuthenticationFailed(REFUSED)
        try:
            user, found = super().authenticate_credentials(token)
        except AuthenticationFailed:
            raise AuthenticationFailed(REFUSED) from None
        now = timezone.now()
        stale = Q(last_used_at=None) | Q(last_used_at__lt=now - timedelta(minutes=1))
        ApiToken.objects.filter(stale, pk=found.pk).update(last_used_at=now)
        return user, found
