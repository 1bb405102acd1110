"""What every page shares."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.urls import reverse
from django.utils import timezone
from django.utils.module_loading import import_string
from django_htmx.middleware import HtmxDetails

from gpuplatform.accounts.models import Organisation, User


class PageRequest(HttpRequest):
    """A request that has passed the sign-in middleware."""

    user: User
    htmx: HtmxDetails


def organisation_time_zone(
    get_response: Callable[[HttpRequest], HttpResponse],
) -> Callable[[HttpRequest], HttpResponse]:
    """Pages show times in the organisation's zone; the API keeps UTC."""

    def middleware(request: HttpRequest) -> HttpResponse:
        if request.path.startswith("/api/") or not request.user.is_authenticated:
            return get_response(request)
        with timezone.override(Organisation.current().zone):
            return get_response(request)

    return middleware


@dataclass
class Link:
    label: str
    url: str
    current: bool = False
    count: int = 0


def navigation(request: HttpRequest) -> dict[str, list[Link]]:
    groups: dict[str, list[Link]] = {}
    for group, label, url_name, rule in settings.NAVIGATION:
        if rule is None or import_string(rule)(request.user):
            counter = settings.NAVIGATION_COUNTS.get(url_name)
            count = import_string(counter)(request.user) if counter else 0
            groups.setdefault(group, []).append(Link(label, reverse(url_name), count=count))
    above = [link for links in groups.values() for link in links if request.path.startswith(link.url)]
    if above:
        max(above, key=lambda link: len(link.url)).current = True
    return groups


@dataclass
class Banner:
    text: str
    is_fault: bool


def banners(request: HttpRequest) -> list[Banner]:
    return [
        Banner(text, path in settings.FAULT_BANNERS)
        for path in (*settings.FAULT_BANNERS, *settings.BANNERS)
        if (text := import_string(path)(request.user))
    ]


def shell(request: HttpRequest) -> dict[str, Any]:
    """Callables, so that a fragment without the shell pays nothing for it."""
    return {"navigation": lambda: navigation(request), "banners": lambda: banners(request)}
