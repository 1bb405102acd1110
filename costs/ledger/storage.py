"""The ledger's reads and writes: a fixed number of statements, however many jobs a batch holds."""

import json
from collections.abc import Iterable, Mapping
from datetime import datetime
from typing import Any, TypeVar

import pgtrigger
from django.db import connection
from django.db.models import F, QuerySet, Sum

from costs.accrual import Amounts
from costs.ledger.difference import Attribution, BillableAttempt, Booking, EntryKey, JobAccount, Terms
from costs.ledger.running import RunningEntry
from costs.models import TOTAL_KEY, Correction, CostRecord, Entry, ExpiredClusterUsage
from jobs.models import Attempt, Job, Task

Fields = TypeVar("Fields", Attribution, Terms, Amounts, BillableAttempt)

_COLUMNS = ["day", "usage_day", "reverses_day", "running", "fingerprint"]
_COLUMNS += [*Attribution._fields, *Terms._fields, *Amounts._fields]
_WRITTEN = [*_COLUMNS, "posted_at", "correction_id"]
_KEY = ", ".join(TOTAL_KEY)
_UNDATED_KEY = ", ".join(name for name in TOTAL_KEY if name not in ("day", "usage_day"))
_AMOUNTS = ", ".join(Amounts._fields)
_SUMS = ", ".join(f"sum({name})" for name in Amounts._fields)

# The ORM can neither upsert on a partial index nor add to a stored value, so these two are SQL.
_SAVE_ENTRIES = f"""
INSERT INTO costs_entry ({", ".join(_WRITTEN)})
SELECT {", ".join(_WRITTEN)} FROM json_populate_recordset(NULL::costs_entry, %s)
ON CONFLICT (attempt_id) WHERE running
DO UPDATE SET {", ".join(f"{name} = excluded.{name}" for name in _WRITTEN)}
"""
_ADD_TO_TOTALS = f"""
INSERT INTO {{table}} AS total ({_KEY}, {_AMOUNTS})
SELECT {_KEY}, {_SUMS} FROM (
    SELECT date_trunc('{{unit}}', day::timestamp)::date AS day,
           date_trunc('{{unit}}', usage_day::timestamp)::date AS usage_day, {_UNDATED_KEY}, {_AMOUNTS}
    FROM json_populate_recordset(NULL::costs_entry, %s)) change
GROUP BY {_KEY} HAVING ({_SUMS}) <> (0, 0, 0, 0)
ON CONFLICT ({_KEY})
DO UPDATE SET {", ".join(f"{name} = total.{name} + excluded.{name}" for name in Amounts._fields)}
RETURNING id, ({_AMOUNTS}) = (0, 0, 0, 0)
"""
_KEEP_IMPORT_TOTALS = f"""
INSERT INTO costs_expiredimporttotal AS total (imported_in_id, {_KEY}, {_AMOUNTS})
SELECT import_id, {_KEY}, {_SUMS} FROM (
    SELECT job.import_id, entry.* FROM costs_entry entry JOIN jobs_job job ON job.id = job_id
    WHERE job_id = ANY(%s::bigint[]) AND import_id IS NOT NULL) imported
GROUP BY import_id, {_KEY}
ON CONFLICT (imported_in_id, {_KEY})
DO UPDATE SET {", ".join(f"{name} = total.{name} + excluded.{name}" for name in Amounts._fields)}
"""
_TOTALS = {"day": "costs_dailytotal", "month": "costs_monthlytotal"}


def _to_columns(booking: Booking) -> dict[str, Any]:
    return {
        "day": booking.day,
        "usage_day": booking.key.usage_day,
        "reverses_day": booking.reverses_day,
        "running": booking.running,
        "fingerprint": booking.fingerprint,
        **booking.key.attribution._asdict(),
        **booking.key.terms._asdict(),
        **booking.amounts._asdict(),
    }


def _from_columns(row: Mapping[str, Any]) -> Booking:
    key = EntryKey(_pick(Attribution, row), _pick(Terms, row), row["usage_day"])
    return Booking(
        key, row["day"], _pick(Amounts, row), row["running"], row["reverses_day"], row["fingerprint"]
    )


def _pick(kind: type[Fields], row: Mapping[str, Any]) -> Fields:
    return kind._make(row[name] for name in kind._fields)


def clear_flags(job_ids: list[int]) -> None:
    """An attempt that another transaction is changing is skipped, and keeps its flag."""
    ended = Attempt.objects.filter(job__in=job_ids, needs_posting=True, ended_at__isnull=False)
    unlocked = ended.select_for_update(no_key=True, skip_locked=True)
    Attempt.objects.filter(pk__in=unlocked.values("pk")).update(needs_posting=False)


def read_accounts(job_ids: list[int], attempts: QuerySet[Attempt]) -> dict[int, JobAccount]:
    """By job, with these of its attempts and no entries."""
    accounts = {}
    jobs = Job.objects.filter(pk__in=job_ids).annotate(job_id=F("pk")).order_by("pk")
    for job in jobs.values(*Attribution._fields, "site", "accelerator", "ended_at"):
        attribution = _pick(Attribution, job)
        accounts[job["job_id"]] = JobAccount(attribution, job["site"], job["accelerator"], job["ended_at"])

    for attempt in attempts.filter(job__in=accounts).values("job_id", *BillableAttempt._fields):
        accounts[attempt["job_id"]].attempts.append(_pick(BillableAttempt, attempt))

    with_tasks = [pk for pk, account in accounts.items() if any(each.task_id for each in account.attempts)]
    for task in Task.objects.filter(job__in=with_tasks):
        account = accounts[task.job_id]
        account.task_attributions[task.pk] = account.attribution._replace(
            team_id=task.team_id, cost_owner_id=task.cost_owner_id
        )
    return accounts


def read_running(attempt_ids: list[int]) -> dict[int, RunningEntry]:
    rows = Entry.objects.filter(running=True, attempt__in=attempt_ids).values(*_COLUMNS, "posted_at")
    return {row["attempt_id"]: RunningEntry(_from_columns(row), row["posted_at"]) for row in rows}


def read(job_ids: list[int]) -> tuple[list[JobAccount], list[Booking]]:
    """The jobs' accounts, and apart from those their running entries."""
    accounts = read_accounts(job_ids, Attempt.objects.all())
    running = []
    for entry in Entry.objects.filter(job__in=accounts).values(*_COLUMNS):
        booking = _from_columns(entry)
        if booking.running:
            running.append(booking)
        else:
            accounts[entry["job_id"]].posted.append(booking)
    return list(accounts.values()), running


def write(
    bookings: list[Booking], were_running: list[Booking], now: datetime, correction: Correction | None
) -> str:
    """Append the final entries, put the running ones in place of the last, and move the totals with them.

    Returns what was added and taken away, as a JSON array of entries.
    """
    if stopped := _running_attempts(were_running) - _running_attempts(bookings):
        Entry.objects.filter(running=True, attempt__in=stopped).delete()

    save_entries(bookings, now, correction)
    changes = as_json([*bookings, *(booking.negated() for booking in were_running)])
    add_to_totals(daily=changes, monthly=changes)
    return changes


def as_json(bookings: Iterable[Booking], **more: Any) -> str:
    return json.dumps([_to_columns(booking) | more for booking in bookings], default=str)


def save_entries(bookings: list[Booking], now: datetime, correction: Correction | None) -> None:
    entries = as_json(bookings, posted_at=now, correction_id=correction.pk if correction else None)
    with connection.cursor() as cursor:
        cursor.execute(_SAVE_ENTRIES, [entries])


def add_to_totals(daily: str, monthly: str) -> None:
    """Both hold the same changes as JSON, though `monthly` may have them summed by month already."""
    with connection.cursor() as cursor:
        for unit, changes in (("day", daily), ("month", monthly)):
            cursor.execute(_ADD_TO_TOTALS.format(unit=unit, table=_TOTALS[unit]), [changes])
            if emptied := [pk for pk, is_zero in cursor.fetchall() if is_zero]:
                cursor.execute(f"DELETE FROM {_TOTALS[unit]} WHERE id = ANY(%s)", [emptied])


def delete_entries(job_ids: list[int]) -> None:
    """With their cost records. The totals are left as they are."""
    with pgtrigger.ignore("costs.Entry:append_only"):
        Entry.objects.filter(job__in=job_ids).delete()
    CostRecord.objects.filter(job__in=job_ids).delete()


def keep_import_totals(job_ids: list[int]) -> None:
    with connection.cursor() as cursor:
        cursor.execute(_KEEP_IMPORT_TOTALS, [job_ids])


def billed_under_another_name(entries: QuerySet[Entry]) -> QuerySet[Any]:
    """Those on a cluster that is not its own provider, with that `cluster`."""
    attempts = Attempt.objects.exclude(cluster="").exclude(cluster=F("provider"))
    return entries.filter(attempt__in=attempts).annotate(cluster=F("attempt__cluster"))


def keep_cluster_usage(job_ids: list[int]) -> None:
    entries = billed_under_another_name(Entry.objects.filter(job__in=job_ids))
    key = ["cluster", "provider", "accelerator", "cost_owner_id", "usage_day"]
    rows = entries.values(*key, imported_in_id=F("job__import_id")).annotate(Sum("gpu_hours"), Sum("usd"))
    ExpiredClusterUsage.objects.bulk_create(
        ExpiredClusterUsage(**{name.removesuffix("__sum"): value for name, value in row.items()})
        for row in rows
    )


def _running_attempts(bookings: list[Booking]) -> set[int | None]:
    return {booking.key.terms.attempt_id for booking in bookings if booking.running}
