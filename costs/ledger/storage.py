"""The ledger's reads and writes: a fixed number of statements, however many jobs a batch holds."""

import json
from collections.abc import Iterable, Sequence
from datetime import date, datetime
from typing import Any

from django.db import connection

from costs.accrual import NOTHING, Amounts
from costs.ledger.difference import Account, Line, Owner, Stretch, Terms
from costs.models import Correction, DailyTotal, Entry

Booked = tuple[date, Line]

ENTRY = ("day", "usage_day", "running", *Owner._fields, *Terms._fields, *Amounts._fields)
TOTAL_KEY = (
    *("day", "usage_day", "team_id", "cost_owner_id"),
    *("provider", "accelerator", "spot", "priced", "estimated"),
)


def _rows(sql: str, *params: Any) -> list[tuple[Any, ...]]:
    with connection.cursor() as cursor:
        cursor.execute(sql, params)
        return list(cursor.fetchall()) if cursor.description else []


def _array(ids: Iterable[int | None]) -> str:
    return "{" + ",".join(map(str, ids)) + "}"


def clear_flags(job_ids: list[int]) -> None:
    """An attempt that is being changed right now is skipped, and keeps its flag."""
    _rows(
        """UPDATE jobs_attempt SET needs_posting = false WHERE id IN (
               SELECT id FROM jobs_attempt WHERE job_id = ANY(%s) AND needs_posting AND ended_at IS NOT NULL
               FOR NO KEY UPDATE SKIP LOCKED)""",
        _array(job_ids),
    )


def read(job_ids: list[int]) -> tuple[list[Account], list[Booked]]:
    """The jobs' accounts, and apart from those their running entries."""
    ids = _array(job_ids)
    jobs = _rows(
        """SELECT id, team_id, cost_owner_id, user_id, username, site, accelerator, ended_at
           FROM jobs_job WHERE id = ANY(%s) ORDER BY id""",
        ids,
    )
    accounts = {row[0]: Account(Owner(*row[:5]), *row[5:]) for row in jobs}
    ids = _array(accounts)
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

    columns = (*ENTRY, "posted_at", "correction_id")
    stamp = (now.isoformat(), correction.pk if correction else None)
    rows = [
        (day, line.usage_day, line.running, *line.owner, *line.terms, *line.amounts, *stamp)
        for day, line in booked
    ]
    if final := [row for row in rows if not row[2]]:
        with (
            connection.cursor() as cursor,
            cursor.copy(f"COPY costs_entry ({', '.join(columns)}) FROM STDIN") as copy,
        ):
            for row in final:
                copy.write_row(row)
    if running := [row for row in rows if row[2]]:
        rewrite = ", ".join(f"{column} = excluded.{column}" for column in columns)
        _upsert("costs_entry", columns, running, f"(attempt_id) WHERE running DO UPDATE SET {rewrite}")
    _move_totals(booked, were_running)


def _move_totals(added: list[Booked], removed: list[Booked]) -> None:
    changes: dict[tuple[Any, ...], Amounts] = {}
    for lines, apply in ((added, Amounts.plus), (removed, Amounts.minus)):
        for day, (owner, terms, usage_day, amounts, _) in lines:
            key = (day, usage_day, owner.team_id, owner.cost_owner_id, *terms[1:6])
            changes[key] = apply(changes.get(key, NOTHING), amounts)
    if rows := [(*key, *amounts) for key, amounts in changes.items() if any(amounts)]:
        add = ", ".join(f"{name} = costs_dailytotal.{name} + excluded.{name}" for name in Amounts._fields)
        totals = _upsert(
            "costs_dailytotal",
            (*TOTAL_KEY, *Amounts._fields),
            rows,
            f"""ON CONSTRAINT one_total_per_day DO UPDATE SET {add}
                RETURNING id, ({", ".join(Amounts._fields)}) = (0, 0, 0, 0)""",
        )
        if emptied := [pk for pk, is_empty in totals if is_empty]:
            DailyTotal.objects.filter(id__in=emptied).delete()


def _upsert(
    table: str, columns: Sequence[str], rows: list[tuple[Any, ...]], on_conflict: str
) -> list[tuple[Any, ...]]:
    names = ", ".join(columns)
    return _rows(
        f"""INSERT INTO {table} ({names}) SELECT {names} FROM json_populate_recordset(NULL::{table}, %s)
            ON CONFLICT {on_conflict}""",
        json.dumps([dict(zip(columns, row, strict=True)) for row in rows], default=str),
    )
