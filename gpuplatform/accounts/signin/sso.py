"""Single sign-on through OpenID Connect."""

import logging
from collections.abc import Mapping
from typing import Any

from allauth.core.exceptions import ImmediateHttpResponse
from allauth.socialaccount.adapter import DefaultSocialAccountAdapter
from allauth.socialaccount.models import SocialAccount, SocialLogin
from django.conf import settings
from django.contrib import messages
from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models import Q
from django.http import HttpRequest
from django.shortcuts import redirect

from gpuplatform.accounts.audit import audit
from gpuplatform.accounts.models import GroupRule, User
from gpuplatform.accounts.signin.groups import follow_groups

logger = logging.getLogger(__name__)
FAILED = "Single sign-on did not finish. Try again; if it fails again, tell an admin."
NO_GROUPS = "Your provider named no groups: you are in none, or in too many for it to list."
UNVERIFIED = (
    "Ask an admin to add you by email. If they have, your provider must also confirm that address, with the "
    "claim email_verified or, in Entra ID, xms_edov."
)
# The second is Entra ID's: the owner of the address's domain is verified. A denial by the first stands.
VERIFIED_MARKS = ("email_verified", "xms_edov")

Claims = Mapping[str, Any]


def back_to_sign_in(request: HttpRequest, message: str) -> ImmediateHttpResponse:
    messages.error(request, message)
    return ImmediateHttpResponse(redirect("account_login"))


def groups_in(claims: Claims) -> list[str] | None:
    """None when the provider does not say. Entra ID omits the claim for someone in over 200 groups."""
    claim = claims.get(settings.OIDC_GROUPS_CLAIM)
    if claim is None:
        return None
    return [group for group in (claim if isinstance(claim, list) else [claim]) if isinstance(group, str)]


def verified_address(*sources: Claims) -> str:
    """A mark vouches only for the address beside it: the ID token's may differ from the user info's."""
    for claims in sources:
        mark = next((claims[name] for name in VERIFIED_MARKS if name in claims), None)
        if isinstance(claims.get("email"), str) and str(mark).lower() in ("true", "1"):
            return str(claims["email"])
    return ""


def known_user(address: str) -> User | None:
    """Only a verified address claims an existing user: many providers let people pick their names."""
    unlinked = User.objects.exclude(pk__in=SocialAccount.objects.values("user_id"))
    matches = list(unlinked.filter(email__iexact=address)) if address else []
    return matches[0] if len(matches) == 1 else None


def new_user(request: HttpRequest, claims: Claims, verified: str) -> User:
    email = verified or str(claims.get("email") or "")
    name = str(claims.get("preferred_username") or email or claims["sub"])
    advice = "Ask an admin to add you by email." if verified else UNVERIFIED
    groups = groups_in(claims)
    if groups is None:
        raise back_to_sign_in(request, f"{NO_GROUPS} {advice}")
    if not GroupRule.objects.filter(group__in=groups).exists():
        raise back_to_sign_in(request, f"None of your groups has access here. {advice}")
    user = User(username=name, email=email)
    user.set_unusable_password()
    try:
        user.full_clean()
        _check_is_nobody_else(user)
    except ValidationError as error:
        reason = f"No account can be made for {name}. {error.messages[0]} {advice}"
        raise back_to_sign_in(request, reason) from None
    user.save()
    audit(None, "user.create", user.username, through="single sign-on")
    return user


def _check_is_nobody_else(user: User) -> None:
    """Jobs from `sky` go to whoever has SkyPilot's name for the user as username or address."""
    for name in filter(None, (user.username, user.email)):
        if User.objects.filter(Q(username__iexact=name) | Q(email__iexact=name)).exists():
            raise ValidationError(f"Another account has {name}.")


class SingleSignOnAdapter(DefaultSocialAccountAdapter):  # type: ignore[misc]
    @transaction.atomic
    def pre_social_login(self, request: HttpRequest, sociallogin: SocialLogin) -> None:
        """Every sign-in leaves here with a saved user, so allauth's sign-up is never reached."""
        sociallogin.state["process"] = "login"  # never "connect", which the address could ask for
        account = sociallogin.account
        # Some providers put the groups in the ID token only, and others in the user info only.
        id_token, user_info = (account.extra_data.get(part, {}) for part in ("id_token", "userinfo"))
        claims = {**id_token, **user_info}
        if not sociallogin.is_existing:
            address = verified_address(user_info, id_token)
            sociallogin.user = account.user = known_user(address) or new_user(request, claims, address)
            account.save()
            audit(None, "user.link", sociallogin.user.username, subject=account.uid)
        if sociallogin.user.is_active:
            follow_groups(sociallogin.user, groups_in(claims))

    def on_authentication_error(self, request: HttpRequest, *args: Any, **kwargs: Any) -> None:
        logger.warning("Single sign-on failed: %s", kwargs.get("exception") or kwargs.get("error"))
        raise back_to_sign_in(request, FAILED)
