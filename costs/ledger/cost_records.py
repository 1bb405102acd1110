"""How entries add up to a cost record, and the stored record of each whole job."""

from datetime import datetime

from django.db import connection

from costs.models import CostRecord

# One row per job and owner. `part` is an attempt at one rate; the longest part gives the placement.
# The rate is the mean of the parts' own rates, since dividing two rounded sums would turn $3.00 into $3.0012.
# Each entry comes with `in_buckets`: see `Selection.in_buckets`.
FROM_ENTRIES = """
WITH part AS (
    SELECT job_id, team_id, cost_owner_id, user_id, username,
           attempt_id, provider, accelerator, spot, priced, estimated, usd_per_gpu_hour,
           sum(seconds) AS seconds, sum(gpu_hours) AS gpu_hours, sum(usd) AS usd,
           coalesce(sum(seconds) FILTER (WHERE in_buckets), 0) AS bucket_seconds,
           coalesce(sum(gpu_hours) FILTER (WHERE in_buckets), 0.000000) AS bucket_hours,
           sum(usd) FILTER (WHERE in_buckets) AS bucket_usd,
           min(day) AS first_day, max(day) AS last_day
    FROM ({entries}) entry GROUP BY 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12
), whole AS (
    SELECT job_id, team_id, cost_owner_id, user_id, username, attempt_id, provider, accelerator, spot,
           row_number() OVER owner AS place, seconds AS longest_seconds,
           sum(usd_per_gpu_hour * gpu_hours) OVER owner AS rated_usd,
           (sum(seconds) OVER owner)::bigint AS seconds,
           sum(gpu_hours) OVER owner AS gpu_hours,
           round(sum(usd_per_gpu_hour * gpu_hours) OVER owner
                 / nullif(sum(gpu_hours) FILTER (WHERE priced) OVER owner, 0), 6) AS usd_per_gpu_hour,
           sum(usd) FILTER (WHERE priced AND (used OR attempt_id IS NULL)) OVER owner AS usd,
           coalesce(sum(bucket_hours) FILTER (WHERE NOT priced) OVER owner, 0.000000) AS unpriced_gpu_hours,
           coalesce(sum(bucket_usd) FILTER (WHERE estimated) OVER owner, 0.000000) AS estimated_usd,
           bool_and(priced OR bucket_hours <= 0 AND bucket_seconds <= 0) OVER owner AS priced,
           bool_or(estimated AND (bucket_hours > 0 OR bucket_seconds > 0)) OVER owner AS estimated,
           min(first_day) OVER owner AS first_day, max(last_day) OVER owner AS last_day,
           count(*) OVER owner > 1 AS mixed,
           bool_or(used OR attempt_id IS NULL) OVER owner AS counts
    FROM (SELECT *, (seconds, gpu_hours, usd) <> (0, 0, 0) AS used FROM part) part
    WINDOW owner AS (
        PARTITION BY job_id, team_id, cost_owner_id, user_id, username
        ORDER BY seconds DESC, attempt_id DESC NULLS LAST
        ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING)
)
SELECT whole.*, job.name,
       coalesce(attempt.instance_type, '') AS instance_type, coalesce(attempt.zone, '') AS zone
FROM whole JOIN jobs_job job ON job.id = whole.job_id
LEFT JOIN jobs_attempt attempt ON attempt.id = attempt_id
WHERE place = 1
"""

# A stored record's own columns, and how each is filled.
_ONLY_STORED = {
    "moved": """NOT counts OR EXISTS (
        SELECT FROM costs_entry entry WHERE entry.job_id = record.job_id
        AND ((entry.team_id, entry.cost_owner_id, entry.user_id, entry.username)
                IS DISTINCT FROM (record.team_id, record.cost_owner_id, record.user_id, record.username)
             OR entry.attempt_id IS NULL AND entry.reverses_day IS NOT NULL))""",
    "failed": "(SELECT state = 'failed' FROM jobs_job WHERE id = record.job_id)",
    "rated_usd": "rated_usd",
    "longest_attempt_id": "attempt_id",
    "longest_seconds": "longest_seconds",
}
# The columns that a stored record and `FROM_ENTRIES` share.
COLUMNS = [field.attname for field in CostRecord._meta.fields if field.name not in _ONLY_STORED]
_STORED = {name: name for name in COLUMNS} | _ONLY_STORED

# The stored record holds the whole job, so every entry counts as its present owner's.
_OF_JOBS = """
SELECT job_id, job.team_id, job.cost_owner_id, job.user_id, job.username, attempt_id, day, true AS in_buckets,
       provider, entry.accelerator, spot, priced, estimated, usd_per_gpu_hour, seconds, gpu_hours, usd
FROM costs_entry entry JOIN jobs_job job ON job.id = job_id WHERE job_id = ANY(%s::bigint[])
"""
_REFRESH = f"""
INSERT INTO costs_costrecord ({", ".join(_STORED)})
SELECT {", ".join(_STORED.values())} FROM ({FROM_ENTRIES.format(entries=_OF_JOBS)}) record
ON CONFLICT (job_id) DO UPDATE SET {", ".join(f"{name} = excluded.{name}" for name in _STORED)}
"""
_COPY_STATES = """
UPDATE costs_costrecord record SET failed = NOT failed FROM jobs_job job
WHERE job.id = job_id AND job_id = ANY(%s::bigint[]) AND failed <> (job.state = 'failed')
"""
# What more running time does to `FROM_ENTRIES`. It returns the jobs that it must leave to a refresh: those
# whose name or placement has changed, or in which a running attempt is about to become the longest.
_ADD = """
WITH added AS (
    SELECT change.job_id, sum(seconds) AS seconds, sum(gpu_hours) AS gpu_hours, sum(usd) AS usd,
           coalesce(sum(usd_per_gpu_hour * gpu_hours), 0) AS rated_usd,
           coalesce(sum(gpu_hours) FILTER (WHERE NOT priced), 0) AS unpriced_gpu_hours,
           coalesce(sum(usd) FILTER (WHERE change.estimated), 0) AS estimated_usd,
           max(day) AS last_day, array_agg(attempt_id) AS attempt_ids,
           extract(epoch FROM %(now)s - min(attempt.started_at)) AS longest_seconds
    FROM json_populate_recordset(NULL::costs_entry, %(changes)s) change
    JOIN jobs_attempt attempt ON attempt.id = attempt_id GROUP BY 1
), updated AS (
    UPDATE costs_costrecord record SET
        seconds = record.seconds + added.seconds,
        gpu_hours = record.gpu_hours + added.gpu_hours,
        usd = record.usd + added.usd,
        rated_usd = record.rated_usd + added.rated_usd,
        unpriced_gpu_hours = record.unpriced_gpu_hours + added.unpriced_gpu_hours,
        estimated_usd = record.estimated_usd + added.estimated_usd,
        last_day = greatest(record.last_day, added.last_day),
        usd_per_gpu_hour = round((record.rated_usd + added.rated_usd) / nullif(
            record.gpu_hours + added.gpu_hours - record.unpriced_gpu_hours - added.unpriced_gpu_hours, 0), 6)
    FROM added, jobs_job job, jobs_attempt longest
    WHERE record.job_id = added.job_id AND job.id = added.job_id AND longest.id = record.longest_attempt_id
      AND (record.name, record.instance_type, record.zone) = (job.name, longest.instance_type, longest.zone)
      AND (longest.id = ANY(added.attempt_ids) OR added.longest_seconds + 1 < record.longest_seconds)
    RETURNING record.job_id
)
SELECT job_id FROM added EXCEPT SELECT job_id FROM updated
"""
# A running entry can vanish, and be the job's only one.
_DELETE_EMPTY = """
DELETE FROM costs_costrecord record WHERE job_id = ANY(%s::bigint[])
AND NOT EXISTS (SELECT FROM costs_entry entry WHERE entry.job_id = record.job_id)
"""


def refresh(job_ids: list[int]) -> None:
    """Call it in the transaction that posts these jobs."""
    with connection.cursor() as cursor:
        cursor.execute(_DELETE_EMPTY, [job_ids])
        cursor.execute(_REFRESH, [job_ids])


def copy_states(job_ids: list[int]) -> None:
    with connection.cursor() as cursor:
        cursor.execute(_COPY_STATES, [job_ids])


def add(changes: str, now: datetime) -> None:
    """In place of `refresh`, where `changes` only lengthen running attempts. It reads no entry."""
    with connection.cursor() as cursor:
        cursor.execute(_ADD, {"changes": changes, "now": now})
        others = [job_id for (job_id,) in cursor.fetchall()]
    if others:
        refresh(others)
