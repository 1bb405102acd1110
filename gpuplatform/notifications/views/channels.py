from typing import Any

from django.conf import settings
from django.contrib import messages
from django.core.paginator import Paginator
from django.db.models import OuterRef, QuerySet, Subquery
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST, require_safe

from gpuplatform.accounts.access import is_admin, require
from gpuplatform.accounts.middleware import PageRequest
from gpuplatform.core.problems import Refusal
from gpuplatform.notifications import channels
from gpuplatform.notifications.addresses import new_secret
from gpuplatform.notifications.models import Channel, Delivery, DeliveryState
from gpuplatform.notifications.outbox import WEBHOOK_TIERS, tier_has_webhooks
from gpuplatform.notifications.views.forms import ChannelForm
from gpuplatform.web.forms import ButtonForm, editing

PAGE_SIZE = 25


def _visible(request: PageRequest) -> QuerySet[Channel]:
    require(channels.manages_any(request.user), channels.WHO_MAY)
    return Channel.objects.visible_to(request.user).select_related("team")


def _tier_notice() -> str:
    return "" if tier_has_webhooks() else WEBHOOK_TIERS


def _log(request: PageRequest, deliveries: QuerySet[Delivery]) -> dict[str, Any]:
    rows = deliveries.select_related("notification", "user").prefetch_related("tries").order_by("-id")
    page = Paginator(rows, PAGE_SIZE).get_page(request.GET.get("page"))
    return {"page": page, "is_sending": any(row.state == DeliveryState.PENDING for row in page)}


@require_safe
def listing(request: PageRequest) -> HttpResponse:
    latest = Delivery.objects.filter(channel=OuterRef("pk")).order_by("-id")
    rows = _visible(request).annotate(
        last_state=Subquery(latest.values("state")[:1]), last_at=Subquery(latest.values("queued_at")[:1])
    )
    context = {
        "channels": rows.order_by("-kind", "team__name", "id"),
        "tier_notice": _tier_notice(),
        "is_admin": is_admin(request.user),
    }
    if is_admin(request.user):
        context |= _log(request, Delivery.objects.filter(channel=None))
        context["mail_server"] = settings.EMAIL_HOST
    return render(request, "notifications/channels.html", context)


def _saved(request: PageRequest, form: ChannelForm) -> bool:
    try:
        if form.is_valid():
            channels.save(form.channel, request.user, **form.cleaned_data)
    except Refusal as refusal:
        for problem in refusal.problems:
            form.add_error(problem.field, problem.message)
    return form.is_valid()


def _secret_form(channel: Channel, data: Any = None) -> ButtonForm:
    """Without it, reloading the page that shows a new secret would replace that secret."""
    return ButtonForm(data, initial={"secret": channel.secret}, prefix="secret")


def _show_secret(request: PageRequest, channel: Channel) -> HttpResponse:
    return render(request, "notifications/secret.html", {"channel": channel})


@never_cache
def new(request: PageRequest, kind: str) -> HttpResponse:
    require(channels.manages_any(request.user), channels.WHO_MAY)
    channel = Channel(kind=kind)
    form = ChannelForm(request.user, channel, request.POST or None)
    if _saved(request, form):
        return _show_secret(request, channel) if channel.is_webhook else redirect(channel)
    context = {"channel": channel, "form": form, "tier_notice": channel.is_webhook and _tier_notice()}
    return render(request, "notifications/new_channel.html", context)


def detail(request: PageRequest, channel_id: int) -> HttpResponse:
    channel = get_object_or_404(_visible(request), pk=channel_id)
    with editing(request, channel):
        form = ChannelForm(request.user, channel, request.POST or None)
        if _saved(request, form):
            messages.success(request, f"Saved the {channel}.")
            return redirect(channel)
    context = {"channel": channel, "form": form, "tier_notice": channel.is_webhook and _tier_notice()}
    context["secret_form"] = _secret_form(channel)
    return render(request, "notifications/channel.html", context | _log(request, channel.deliveries.all()))


@require_POST
def send(request: PageRequest, channel_id: int, delivery_id: int | None = None) -> HttpResponse:
    """A test or, with a delivery, that one again."""
    channel = get_object_or_404(_visible(request), pk=channel_id)
    try:
        if delivery_id is None:
            channels.send_test(channel, request.user)
        else:
            channels.resend(get_object_or_404(channel.deliveries, pk=delivery_id), request.user)
    except Refusal as refusal:
        messages.error(request, str(refusal))
    return redirect(channel)


@require_POST
@never_cache
def replace_secret(request: PageRequest, channel_id: int) -> HttpResponse:
    channel = get_object_or_404(_visible(request), pk=channel_id, kind="webhook")
    with editing(request, channel):
        if _secret_form(channel, request.POST).is_valid():
            return _show_secret(request, channels.save(channel, request.user, secret=new_secret()))
    messages.warning(request, "The secret was replaced after you opened the page, and stays as it is now.")
    return redirect(channel)


@require_POST
def delete(request: PageRequest, channel_id: int) -> HttpResponse:
    channel = get_object_or_404(_visible(request), pk=channel_id)
    channels.delete(channel, request.user)
    messages.success(request, f"Deleted the {channel}.")
    return redirect("notifications:channels")
