import logging
from typing import Any

from allauth.account.views import PasswordChangeView
from allauth.socialaccount.providers.openid_connect import views as oidc
from django.contrib import messages
from django.contrib.auth.decorators import login_not_required
from django.contrib.auth.forms import SetPasswordForm
from django.contrib.auth.views import PasswordResetConfirmView
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse_lazy
from django.views.decorators.http import require_POST
from requests import RequestException

from gpuplatform.accounts.audit import audit
from gpuplatform.accounts.changes.users import PasswordLinkTokens
from gpuplatform.accounts.middleware import PageRequest
from gpuplatform.accounts.models import User

logger = logging.getLogger(__name__)
PASSWORD_RULES = "At least 10 characters. Not a common password, and not like your username."


@login_not_required
@require_POST
def start_single_sign_on(request: HttpRequest, provider_id: str) -> HttpResponse:
    try:
        response: HttpResponse = oidc.login(request, provider_id)
    except (RequestException, KeyError) as error:
        logger.warning("OIDC_ISSUER gave no usable discovery document: %r", error)
        messages.error(request, "The identity provider is not answering. Try again, or tell an admin.")
        return redirect("account_login")
    return response


class SetPassword(PasswordResetConfirmView):
    """Where a one-time link leads. The link dies with the password that it replaces."""

    template_name = "account/password_link.html"
    success_url = reverse_lazy("home")
    post_reset_login = True
    token_generator = PasswordLinkTokens()

    def get_user(self, uidb64: str) -> User | None:
        user = super().get_user(uidb64)
        return user if isinstance(user, User) and user.is_active else None

    def get_form(self, form_class: Any = None) -> Any:
        form = super().get_form(form_class)
        form.fields["new_password1"].help_text = PASSWORD_RULES
        return form

    @transaction.atomic
    def form_valid(self, form: "SetPasswordForm[User]") -> HttpResponse:
        audit(form.user, "user.set_password", form.user.username, through="one-time link")
        return super().form_valid(form)


class ChangePassword(PasswordChangeView):  # type: ignore[misc]
    def dispatch(self, request: PageRequest, *args: Any, **kwargs: Any) -> Any:
        if not request.user.has_usable_password():
            return render(request, "account/password_change.html")
        return super().dispatch(request, *args, **kwargs)

    def get_form(self, form_class: Any = None) -> Any:
        form = super().get_form(form_class)
        for field in form.fields.values():
            field.label = field.label.capitalize()
            field.widget.attrs.pop("placeholder", None)
        form.fields["password1"].help_text = PASSWORD_RULES
        return form
