from django.conf import settings
from django.contrib import messages
from django.http import Http404, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST

from gpuplatform.accounts.access import is_admin
from gpuplatform.accounts.middleware import PageRequest
from gpuplatform.accounts.models import ApiToken
from gpuplatform.accounts.tokens import issue_token, live_tokens, revoke_token
from gpuplatform.accounts.views.forms import TokenForm


@never_cache
def tokens(request: PageRequest) -> HttpResponse:
    form, text = TokenForm(request.user, request.POST or None), None
    if form.is_valid():
        text = issue_token(request.user, **form.cleaned_data, by=request.user)
        form = TokenForm(request.user, None)
    context = {"form": form, "text": text, "tokens": live_tokens(request.user), "url": settings.PUBLIC_URL}
    return render(request, "accounts/tokens.html", context)


@require_POST
def revoke(request: PageRequest, key: str) -> HttpResponse:
    token = ApiToken.objects.filter(token_key=key).select_related("user").first()
    if token is None or not (token.user == request.user or is_admin(request.user)):
        raise Http404
    revoke_token(token, request.user)
    messages.success(request, f"Revoked the token {token.name}.")
    if token.user == request.user:
        return redirect("accounts:tokens")
    return redirect("accounts:user", token.user_id)
