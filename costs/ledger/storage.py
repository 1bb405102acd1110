"""The ledger's reads and writes: a fixed number of statements, however many jobs a batch holds."""

import json
from collections.abc import Iterable, Iterator, Sequence
from datetime import date, datetime
from typing import Any

from django.db import connection

from costs.accrual import NOTHING, Amounts
from costs.ledger.difference import Account, Booked, Line, Owner, Stretch, Terms
from costs.models import TOTAL_KEY, Correction, Entry
from gpuplatform.core.bulk import copy_rows, id_array

ENTRY = ("day", "usage_day", "running", *Owner._fields, *Terms._fields, *Amounts._fields)
_STAMPED = (*ENTRY, "posted_at", "correction_id")
_GIVEN_ENTRIES = "json_populate_recordset(NULL::costs_entry, %s)"


def _rows(sql: str, *params: Any) -> list[tuple[Any, ...]]:
    with connection.cursor() as cursor:
        cursor.execute(sql, params)
        return list(cursor.fetchall()) if cursor.description else []


def clear_flags(job_ids: list[int]) -> None:
    """An attempt that is being changed right now is skipped, and keeps its flag."""
    _rows(
        """UPDATE jobs_attempt SET needs_posting = false WHERE id IN (
               SELECT id FROM jobs_attempt WHERE job_id = ANY(%s) AND needs_posting AND ended_at IS NOT NULL
               FOR NO KEY UPDATE SKIP LOCKED)""",
        id_array(job_ids),
    )


def read(job_ids: list[int]) -> tuple[list[Account], list[Booked]]:
    """The jobs' accounts, and apart from those their running entries."""
    ids = id_array(job_ids)
    jobs = _rows(
        """SELECT id, team_id, cost_owner_id, user_id, username, site, accelerator, ended_at
           FROM jobs_job WHERE id = ANY(%s) ORDER BY id""",
        ids,
    )
    accounts = {row[0]: Account(Owner(*row[:5]), *row[5:]) for row in jobs}
    ids = id_array(accounts)
    for row in _rows(
        f"SELECT job_id, {', '.join(Stretch._fields)} FROM jobs_attempt WHERE job_id = ANY(%s)", ids
    ):
        accounts[row[0]].attempts.append(Stretch(*row[1:]))
    running = []
    for row in _rows(f"SELECT {', '.join(ENTRY)} FROM costs_entry WHERE job_id = ANY(%s)", ids):
        line = Line(Owner(*row[3:8]), Terms(*row[8:15]), row[1], Amounts(*row[15:]), row[2])
        if line.running:
            running.append((row[0], line))
        else:
            accounts[line.owner.job_id].posted.append(line)
    return list(accounts.values()), running


def write(
    booked: list[Booked], were_running: list[Booked], now: datetime, correction: Correction | None
) -> None:
    """Append the final lines, put the running ones in place of the last, and move the totals with them."""
    still_running = {line.terms.attempt_id for _, line in booked if line.running}
    if stopped := {line.terms.attempt_id for _, line in were_running} - still_running:
        Entry.objects.filter(running=True, attempt__in=stopped).delete()

    if final := [(day, line) for day, line in booked if not line.running]:
        append(final, now, correction)
    if running := [(day, line) for day, line in booked if line.running]:
        names = ", ".join(_STAMPED)
        _rows(
            f"""INSERT INTO costs_entry ({names}) SELECT {names} FROM {_GIVEN_ENTRIES}
                ON CONFLICT (attempt_id) WHERE running
                DO UPDATE SET {", ".join(f"{column} = excluded.{column}" for column in _STAMPED)}""",
            _as_json(_STAMPED, _stamped(running, now, correction)),
        )
    _move_totals(booked, were_running)


def _move_totals(added: list[Booked], removed: list[Booked]) -> None:
    undone = [(day, line._replace(amounts=NOTHING.minus(line.amounts))) for day, line in removed]
    if changes := [*added, *undone]:
        rows = (
            (day, usage_day, owner.team_id, owner.cost_owner_id, *terms[1:6], *amounts)
            for day, (owner, terms, usage_day, amounts, _) in changes
        )
        given = _as_json((*TOTAL_KEY, *Amounts._fields), rows)
        _add_to_totals(_GIVEN_ENTRIES, given, {day for day, _ in changes})


def append(booked: Iterable[Booked], now: datetime, correction: Correction | None = None) -> None:
    """Entries alone: the caller moves the totals."""
    copy_rows(Entry, _STAMPED, _stamped(booked, now, correction))


def total_first_entries(job_ids: list[int], days: set[date]) -> None:
    """For jobs none of whose entries is in the totals yet."""
    _add_to_totals("costs_entry WHERE job_id = ANY(%s)", id_array(job_ids), days)


def _stamped(
    booked: Iterable[Booked], now: datetime, correction: Correction | None
) -> Iterator[tuple[Any, ...]]:
    stamp = (now, correction.pk if correction else None)
    return (
        (day, usage_day, running, *owner, *terms, *amounts, *stamp)
        for day, (owner, terms, usage_day, amounts, running) in booked
    )


def _as_json(columns: Sequence[str], rows: Iterable[tuple[Any, ...]]) -> str:
    return json.dumps([dict(zip(columns, row, strict=True)) for row in rows], default=str)


def _add_to_totals(entries: str, parameter: str, days: set[date]) -> None:
    key, amounts = ", ".join(TOTAL_KEY), ", ".join(Amounts._fields)
    sums = ", ".join(f"sum({name})" for name in Amounts._fields)
    added = ", ".join(f"{name} = total.{name} + excluded.{name}" for name in Amounts._fields)
    _rows(
        f"""INSERT INTO costs_dailytotal AS total ({key}, {amounts})
            SELECT {key}, {sums} FROM {entries} GROUP BY {key} HAVING ({sums}) <> (0, 0, 0, 0)
            ON CONFLICT ON CONSTRAINT one_total_per_day DO UPDATE SET {added}""",
        parameter,
    )
    _rows(f"DELETE FROM costs_dailytotal WHERE day = ANY(%s) AND ({amounts}) = (0, 0, 0, 0)", sorted(days))
