"""How entries add up to a cost record, and the stored record of each whole job."""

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
           row_number() OVER owner AS place,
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

# The columns that a stored record and `FROM_ENTRIES` share.
COLUMNS = [field.attname for field in CostRecord._meta.fields if field.name != "moved"]

# A job that was moved has a row for each owner. The stored record is the present owner's, with all the days.
_OF_WHOLE_JOB = {name: name for name in COLUMNS} | {
    "first_day": "min(first_day) OVER job",
    "last_day": "max(last_day) OVER job",
    "moved": "count(*) OVER job > 1 OR NOT counts",
}
_OF_JOBS = "SELECT *, true AS in_buckets FROM costs_entry WHERE job_id = ANY(%s::bigint[])"
_REFRESH = f"""
INSERT INTO costs_costrecord ({", ".join(_OF_WHOLE_JOB)})
SELECT DISTINCT ON (job_id) {", ".join(_OF_WHOLE_JOB.values())}
FROM ({FROM_ENTRIES.format(entries=_OF_JOBS)}) record
WINDOW job AS (PARTITION BY job_id) ORDER BY job_id, counts DESC
ON CONFLICT (job_id) DO UPDATE SET {", ".join(f"{name} = excluded.{name}" for name in _OF_WHOLE_JOB)}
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
