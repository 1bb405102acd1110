"""Finding the routes, and calling one as somebody without a lasting effect."""

from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from urllib.parse import urlencode

from django.conf import settings
from django.db import transaction
from django.test import Client
from django.urls import URLResolver, get_resolver, reverse

from gpuplatform.operations import probes


@dataclass(frozen=True)
class Call:
    method: str
    who: set
    args: tuple = ()
    query: dict = field(default_factory=dict)
    data: dict = field(default_factory=dict)
    writes: bool = True  # when it is allowed, and not a GET
    refusal: int | None = None  # a status that says no here: a form answers 200 to a team it did not offer
    seen_by: str | None = None  # of a whole page: who opens it in a browser

    def url(self, name):
        path = name if name.startswith("/") else reverse(name, args=self.args)
        return f"{path}?{urlencode(self.query)}" if self.query else path


def _call(method, who, *args, **options):
    return Call(method, who, args, **options)


get, post, put, patch, delete = (partial(_call, name) for name in ("GET", "POST", "PUT", "PATCH", "DELETE"))
page = partial(get, seen_by="admin")


def routes():
    """Pairs of a name, or the pattern where there is none, and the whole pattern."""
    return [*((path, path) for path in probes.ROUTES), *_routes_under(get_resolver(), "", "/")]


def _routes_under(resolver, namespace, prefix):
    for each in resolver.url_patterns:
        pattern = prefix + str(each.pattern).removeprefix("^")
        if isinstance(each, URLResolver):
            inner = f"{namespace}{each.namespace}:" if each.namespace else namespace
            yield from _routes_under(each, inner, pattern)
        else:
            yield (namespace + each.name if each.name else pattern), pattern


@contextmanager
def undone():
    with transaction.atomic():
        yield
        transaction.set_rollback(True)


class Visitor:
    """Uses a session for pages and a token for the API. A crash is a reply like any other."""

    def __init__(self, world, role):
        self.client = Client(raise_request_exception=False)
        self.session = self.token = None
        if role == "signed_out":
            return
        user = getattr(world, role)
        self.client.force_login(user)
        self.session, self.token = self.client.session.session_key, world.tokens[user]
        if role == "deactivated":  # and nothing else: the session and the token are still there
            user.is_active = False
            user.save()

    def send(self, method, url, data=None):
        self.client.cookies.clear()
        options = {}
        if url.startswith("/api/"):
            options["headers"] = {"Authorization": f"Bearer {self.token}"} if self.token else {}
            options |= {} if method == "GET" else {"content_type": "application/json"}
        elif self.session:
            self.client.cookies[settings.SESSION_COOKIE_NAME] = self.session
        reply = getattr(self.client, method.lower())(url, data or None, **options)
        reply.said = reply.getvalue().decode()
        return reply
