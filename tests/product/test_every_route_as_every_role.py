import re
from dataclasses import replace

import pytest
from django.db import connection

from tests.product import world as texts
from tests.product.calls import Call, Visitor, routes, undone
from tests.product.routes import ADMIN, ANYONE, MANAGE, NOBODY, READ, SEE, SUBMITTER, table

# Who is signed in, and who is watching a log, are nothing that a user would call a change.
BOOKKEEPING = {"django_session", "jobs_log"}
READS = ("SELECT", "SAVEPOINT", "RELEASE", "ROLLBACK")


def test_the_table_has_every_route_and_no_other(world):
    assert {name for name, pattern in routes() if not pattern.startswith("/admin/")} == set(table(world))


@pytest.mark.parametrize("role", sorted(ANYONE))
def test_each_route_serves_those_it_is_for_and_nobody_else(world, no_network, role):
    attempts = [*listed_and_other_calls(world), *admin_calls()]
    visitor, database = Visitor(world, role), Database()
    readers = readers_of(world)
    faults, shown = [], set()
    for url, call, may in attempts:
        with undone(), connection.execute_wrapper(database.watch):
            reply = visitor.send(call.method, url, call.data)
            changed = database.changed_tables()
        found = {text for text in readers if text in reply.said and text not in f"{call.data}"}
        shown |= found
        wrong = [f"shows {text}" for text in found if role not in readers[text]]
        wrong += judge(call, may(role), reply, changed)
        faults += [f"{call.method} {url} ({reply.status_code}) {fault}" for fault in wrong]
    assert not faults, "\n".join(faults)
    assert shown == {text for text, who in readers.items() if role in who}


def readers_of(world):
    return {
        texts.JOB_NAME: SEE,
        world.billed.name: SEE,
        texts.SCRIPT: READ,
        texts.OUTPUT: READ,
        texts.ENV_VALUE: SUBMITTER,
        texts.SECRET_VALUE: SUBMITTER,
        texts.OWN_NAME: SUBMITTER | ADMIN,  # in the audit log
        texts.STORED_VALUE: NOBODY,
        texts.WEBHOOK_PATH: MANAGE,
        texts.SLACK_PATH: NOBODY,
        world.webhook.secret: NOBODY,
        **dict.fromkeys(world.tokens.values(), NOBODY),
    }


def judge(call, allowed, reply, changed):
    """`allowed` is None where it may go either way, so long as nothing changes."""
    to_sign_in = reply.get("Location", "").startswith(("/accounts/login/", "/admin/login/")) and not changed
    refused = reply.status_code in (401, 403, 404, 405, call.refusal) or to_sign_in
    if reply.status_code >= 500:
        yield f"crashes: {reply.exc_info[1]!r}"
    elif allowed is False and not refused:
        yield "is not refused"
    elif allowed and (reply.status_code >= 400 or (to_sign_in and call.writes)):
        yield f"is refused: {reply.said[:200]!r}"
    is_a_write = allowed and call.method != "GET"
    if changed and not is_a_write:
        yield f"changes {changed}"
    if is_a_write and call.writes and not changed:
        yield "changes nothing, so its refusal to others proves nothing"


def listed_and_other_calls(world):
    for name, listed in table(world).items():
        for call in listed:
            yield call.url(name), call, call.who.__contains__
        url, first = listed[0].url(name), listed[0]
        methods = {"GET", "POST", *(("PUT", "PATCH", "DELETE") if url.startswith("/api/") else ())}
        for method in sorted(methods - {call.method for call in listed}):
            # A page may answer a POST as it does a GET.
            readers = first.who if first.method == "GET" and not url.startswith("/api/") else NOBODY
            yield url, replace(first, method=method, data={}, refusal=None), only_reading(readers)


def admin_calls():
    """Django's admin is for admins."""
    for name, pattern in routes():
        if pattern.startswith("/admin/"):
            url = re.sub(r"\(\?P<.*?\)|<.*?>", "1", pattern).removesuffix("$")
            opens = name.endswith((":index", "_changelist"))
            yield url, Call("GET", ADMIN), ADMIN.__contains__ if opens else only_reading(ADMIN)
            if name.endswith(("_add", "_change", "_delete", "_changelist")):
                yield url, Call("POST", ADMIN), only_reading(ADMIN)


def only_reading(readers):
    return lambda role: None if role in readers else False


class Database:
    """Compares contents, as a refusal may write and roll back."""

    def __init__(self):
        self.tables = sorted(set(connection.introspection.table_names()) - BOOKKEEPING)
        self.before, self.written = self.digests(self.tables), set()

    def watch(self, execute, sql, *args):
        if not str(sql).lstrip().startswith(READS):
            self.written |= {name for name in self.tables if name in str(sql)}
        return execute(sql, *args)

    def changed_tables(self):
        written, self.written = sorted(self.written), set()
        return [name for name, digest in self.digests(written).items() if digest != self.before[name]]

    def digests(self, tables):
        if not tables:
            return {}
        sums = (f"(SELECT md5(string_agg(t::text, '' ORDER BY t::text)) FROM {name} t)" for name in tables)
        with connection.cursor() as cursor:
            cursor.execute(f"SELECT {', '.join(sums)}")
            return dict(zip(tables, cursor.fetchone(), strict=True))
