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
from django.http import HttpRequest
from django.shortcuts import redirect

from gpuplatform.accounts.audit import audit
from gpuplatform.accounts.models import GroupRule, User
from gpuplatform.accounts.signin.groups import follow_groups

logger = logging.getLogger(__name__)
FAILED = "Single sign-on did not finish. Try again; if it fails again, tell an admin."


def back_to_sign_in(request: HttpRequest, message: str) -> ImmediateHttpResponse:
    messages.error(request, message)
    return ImmediateHttpResponse(redirect("account_login"))


def groups_in(claims: Mapping[str, Any]) -> list[str]:
    claim = claims.get(settings.OIDC_GROUPS_CLAIM)
    return [group for group in (claim if isinstance(claim, list) else [claim]) if isinstance(group, str)]


def known_user(claims: Mapping[str, Any]) -> User | None:
    """Only a verified address claims an existing user: many providers let people pick their names."""
    email = claims.get("email")
    if not email or str(claims.get("email_verified")).lower() != "true":
        return None
    matches = User.objects.filter(email__iexact=email).exclude(pk__in=SocialAccount.objects.values("user_id"))
    return matches[0] if len(matches) == 1 else None


def new_user(request: HttpRequest, claims: Mapping[str, Any]) -> User:
    if not GroupRule.objects.filter(group__in=groups_in(claims)).exists():
        raise back_to_sign_in(request, "None of your groups has access here. Ask an admin to add you.")
    email = str(claims.get("email") or "")
    name = str(claims.get("preferred_username") or email or claims["sub"])
    user = User(username=name, email=email)
    user.set_unusable_password()
    try:
        user.full_clean()
    except ValidationError as error:
        reason = f"No account can be made for {name}. {error.messages[0]} Ask an admin to add you by email."
        raise back_to_sign_in(request, reason) from None
    user.save()
    audit(None, "user.create", user.username, through="single sign-on")
    return user


class SingleSignOnAdapter(DefaultSocialAccountAdapter):  # type: ignore[misc]
    @transaction.atomic
    def pre_social_login(self, request: HttpRequest, sociallogin: SocialLogin) -> None:
        """Every sign-in leaves here with a saved user, so allauth's sign-up is never reached."""
        sociallogin.state["process"] = "login"  # never "connect", which the address could ask for
        account = sociallogin.account
        # Some providers put the groups in the ID token only, and others in the user info only.
        claims = {**account.extra_data.get("id_token", {}), **account.extra_data.get("userinfo", {})}
        if not sociallogin.is_existing:
            sociallogin.user = account.user = known_user(claims) or new_user(request, claims)
            account.save()
            audit(None, "user.link", sociallogin.user.username, subject=account.uid)
        if sociallogin.user.is_active:
            follow_groups(sociallogin.user, groups_in(claims))

    def on_authentication_error(self, request: HttpRequest, *args: Any, **kwargs: Any) -> None:
        logger.warning("Single sign-on failed: %s", kwargs.get("exception") or kwargs.get("error"))
        raise back_to_sign_in(request, FAILED)
