"""The navigation and the banners round every page."""

from dataclasses import dataclass
from typing import Any

from django.http import HttpRequest
from django.urls import reverse

from gpuplatform.core import hooks


@dataclass
class Link:
    label: str
    url: str
    current: bool = False
    count: int = 0
    stands_for: str = ""


@dataclass
class ShownBanner:
    text: str
    is_fault: bool


def navigation(request: HttpRequest) -> dict[str, list[Link]]:
    declared = [link for app in hooks.installed() for link in app.links]
    declared.sort(key=lambda link: (hooks.NAVIGATION_GROUPS.index(link.group), link.position))
    groups: dict[str, list[Link]] = {}
    for link in declared:
        if link.shown_to is None or link.shown_to(request.user):
            count = link.count(request.user) if link.count else 0
            shown = Link(link.label, reverse(link.url_name), count=count, stands_for=link.stands_for)
            groups.setdefault(link.group, []).append(shown)
    links = [link for group in groups.values() for link in group]
    matching = [link for link in links if request.path.startswith(link.url)]
    if not matching and request.resolver_match:
        matching = [link for link in links if link.stands_for in request.resolver_match.namespaces]
    if matching:
        max(matching, key=lambda link: len(link.url)).current = True
    return groups


def banners(request: HttpRequest) -> list[ShownBanner]:
    """Faults come first."""
    shown = []
    for app in hooks.installed():
        for banner in app.banners:
            text = banner.text(request.user)
            if text:
                shown.append(ShownBanner(text, banner.is_fault))
    return sorted(shown, key=lambda banner: not banner.is_fault)


def shell(request: HttpRequest) -> dict[str, Any]:
    """These are callables, so that a fragment without the shell pays nothing for them."""
    return {"navigation": lambda: navigation(request), "banners": lambda: banners(request)}
