from django.conf import settings
from django.contrib import messages
from django.core.paginator import Paginator
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils import timezone
from django.views.decorators.http import require_POST, require_safe

from gpuplatform.accounts.middleware import PageRequest
from gpuplatform.accounts.models import User
from gpuplatform.notifications import topics
from gpuplatform.notifications.views.forms import EmailForm
from gpuplatform.web.forms import editing

PAGE_SIZE = 30


def unread_count(user: User) -> int:
    return user.inbox.filter(read_at=None).count()


@require_safe
def inbox(request: PageRequest) -> HttpResponse:
    only_unread = request.GET.get("show") == "unread"
    items = request.user.inbox.select_related("notification").order_by("-id")
    shown = items.filter(read_at=None) if only_unread else items
    context = {
        "page": Paginator(shown, PAGE_SIZE).get_page(request.GET.get("page")),
        "tab": "unread" if only_unread else "all",
        "newest_unread": items.filter(read_at=None).first(),
    }
    return render(request, "notifications/inbox.html", context)


@require_POST
def open_item(request: PageRequest, item_id: int) -> HttpResponse:
    item = get_object_or_404(request.user.inbox, pk=item_id)
    request.user.inbox.filter(pk=item_id, read_at=None).update(read_at=timezone.now())
    return redirect(item.notification.path)


@require_POST
def read_up_to(request: PageRequest, item_id: int) -> HttpResponse:
    """What arrived after the page was drawn stays unread."""
    request.user.inbox.filter(pk__lte=item_id, read_at=None).update(read_at=timezone.now())
    return redirect("notifications:inbox")


def email(request: PageRequest) -> HttpResponse:
    with editing(request, request.user):
        form = EmailForm(request.user, request.POST if request.method == "POST" else None)
        if form.is_valid():
            topics.choose(request.user, form.cleaned_data["topics"])
            messages.success(request, "Saved what reaches your email.")
            return redirect("notifications:email")
    context = {"tab": "email", "form": form, "has_mail_server": bool(settings.EMAIL_HOST)}
    return render(request, "notifications/email.html", context)
