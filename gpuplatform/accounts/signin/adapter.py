"""Signing in with a password."""

from typing import Any

from allauth.account.adapter import DefaultAccountAdapter
from django.contrib.sessions.backends.db import SessionStore
from django.http import HttpRequest, HttpResponse

from gpuplatform.accounts.audit import audit
from gpuplatform.accounts.models import User
from gpuplatform.web.errors import error_reply

# The page that follows makes these plain.
SUPPRESSED_MESSAGES = ("account/messages/logged_in.txt", "account/messages/logged_out.txt")


class AccountAdapter(DefaultAccountAdapter):  # type: ignore[misc]
    error_messages = {
        **DefaultAccountAdapter.error_messages,
        "username_password_mismatch": "That username and password do not match.",
        "too_many_login_attempts": "Too many failed attempts. Try again in five minutes.",
    }

    def is_open_for_signup(self, request: HttpRequest) -> bool:
        return False

    def add_message(
        self, request: HttpRequest, level: int, message_template: str | None = None, *args: Any, **kwargs: Any
    ) -> None:
        if message_template not in SUPPRESSED_MESSAGES:
            super().add_message(request, level, message_template, *args, **kwargs)

    def login(self, request: HttpRequest, user: User) -> None:
        super().login(request, user)
        SessionStore.clear_expired()  # nothing else removes them
        audit(user, "user.sign_in", user.username, address=self.get_client_ip(request))

    def authentication_failed(self, request: HttpRequest, **credentials: Any) -> None:
        # An unknown name is not recorded: it may be a password typed into the wrong box.
        if user := User.objects.filter(username__iexact=credentials.get("username", "")).first():
            audit(None, "user.sign_in_failed", user.username, address=self.get_client_ip(request))

    def set_password(self, user: User, password: str) -> None:
        super().set_password(user, password)
        audit(user, "user.set_password", user.username)

    def respond_user_inactive(self, request: HttpRequest, user: User) -> HttpResponse:
        return error_reply(
            request, 403, "deactivated", "Account deactivated", "Ask an admin to reactivate your account."
        )
