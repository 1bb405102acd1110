"""No page or route crashes on what someone types into its address."""

import re
from dataclasses import replace

import pytest
from django.http import QueryDict
from django.urls import NoReverseMatch

from tests.product.calls import Visitor, undone
from tests.product.world import MARKUP

HUGE = "9" * 30
FOR_ANY = ["a\0b", HUGE, f"²{MARKUP}"]
FOR_NUMBERS = ["-1", "0", "nan", "1e400", "9" * 5000]
FOR_DATES = ["0001-01-01", "9999-12-31", "1970-01-01", "2199-12-31", "2026-02-30"]
BY_NAME = {
    "from|to|since|until": FOR_DATES,
    "month": [date[:7] for date in FOR_DATES],
    "page|limit|cursor|before|job|count|threshold|.*_minutes": FOR_NUMBERS,
}


@pytest.fixture
def asked_for(monkeypatch):
    """The names that views look for in a query string, so that no list of them can go stale."""
    names = set()

    def noting(method):
        def note(self, name, *args, **options):
            names.add(name)
            return method(self, name, *args, **options)

        return note

    for name in ("__getitem__", "__contains__", "getlist"):
        monkeypatch.setattr(QueryDict, name, noting(getattr(QueryDict, name)))
    return names


def bad_calls(call, names):
    for name in sorted(names):
        more = [
            value for pattern, values in BY_NAME.items() if re.fullmatch(pattern, name) for value in values
        ]
        for value in FOR_ANY + more:
            yield replace(call, query=call.query | {name: value})


def bad_paths(call):
    for at, sound in enumerate(call.args):
        for value in (0, HUGE[:18], HUGE) if isinstance(sound, int) else ("a\0b", "x" * 5000):
            yield replace(call, args=(*call.args[:at], value, *call.args[at + 1 :]))


def crashes(visitor, method, url, data=None):
    with undone():
        reply = visitor.send(method, url, data)
    if reply.status_code >= 500:
        yield f"{method} {url[:200]}: {reply.exc_info[1]!r}"
    elif MARKUP in reply.said and "html" in reply["Content-Type"]:
        yield f"{method} {url[:200]} repeats markup"


@pytest.mark.slow
def test_no_query_string_gets_a_500(world, calls, no_network, asked_for):
    admin, faults, tried = Visitor(world, "admin"), [], set()
    for name, call in {name: call for name, call in calls if call.method == "GET"}.items():
        asked_for.clear()
        admin.send("GET", call.url(name))
        tried |= asked_for
        for bad in bad_calls(call, asked_for):
            faults += crashes(admin, "GET", bad.url(name))
    assert not faults, "\n".join(faults)
    assert {"q", "from", "page", "cursor", "month", "gpu", "next", "threshold"} <= tried


def test_no_id_or_name_in_a_path_gets_a_500(world, calls, no_network):
    admin, faults = Visitor(world, "admin"), []
    for name, call in {(name, call.method): (name, call) for name, call in calls}.values():
        for bad in bad_paths(call):
            try:
                url = bad.url(name)
            except NoReverseMatch:  # the route's own pattern keeps it out
                continue
            faults += crashes(admin, call.method, url, call.data)
    assert not faults, "\n".join(faults)
