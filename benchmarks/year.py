"""A year of posted jobs, written in SQL, since the ledger would take minutes over a million."""

import json
from collections.abc import Iterator
from contextlib import contextmanager

from django.db import transaction
from django.db.models import Model
from django.test import Client

from benchmarks.database import run
from costs import ledger
from costs.ledger import cost_records
from costs.models import TOTAL_KEY, CostRecord, Entry
from gpuplatform.accounts.changes.tier import change_tier
from gpuplatform.accounts.models import CostOwner, Membership, Role, Team, User
from gpuplatform.accounts.tokens import issue_token
from jobs.models import Attempt, Job

# Provider, region, instance type, accelerator, GPUs, spot, dollars an hour.
MACHINES = [
    ("aws", "us-east-1", "g5.xlarge", "A10G", 1, False, 1),
    ("aws", "us-east-2", "p4d.24xlarge", "A100", 8, True, 12),
    ("gcp", "us-central1", "a2-highgpu-4g", "A100", 4, False, 15),
    ("azure", "eastus", "Standard_NC4as_T4_v3", "T4", 1, False, 1),
    ("lambda", "us-east-1", "gpu_8x_h100_sxm5", "H100", 8, False, 24),
]
USERS_PER_TEAM, OWNERS_PER_TEAM, MACHINES_PER_TEAM = 5, 2, 3
TABLES = [
    "jobs_job",
    "jobs_attempt",
    "costs_entry",
    "costs_costrecord",
    "costs_dailytotal",
    "costs_monthlytotal",
]

# Times fall on hundredths of an hour, so that no amount needs rounding. A job lasts up to 6 hours.
_PLAN = f"""
CREATE TEMP VIEW plan AS
SELECT id, team_id, (team_id - 1) * {OWNERS_PER_TEAM} + 1 + luck %% {OWNERS_PER_TEAM} AS cost_owner_id,
       user_id, 'eng' || user_id AS username, 'train-' || id AS name,
       jsonb_strip_nulls(jsonb_build_object(
           'project', 'project-' || nullif(luck / 13 %% 50, 0), 'experiment', 'run-' || id / 20)) AS labels,
       CASE WHEN luck %% 11 = 0 THEN 'failed' ELSE 'succeeded' END AS state, machine.*,
       started_at, started_at + (1 + luck / 7 %% 600) * interval '36 s' AS ended_at
FROM generate_series(1, %(jobs)s) id,
     LATERAL (SELECT hashint4(id) & 2147483647 AS luck,
                     1 + (hashint4(-id) & 2147483647) %% %(teams)s AS team_id) a,
     LATERAL (SELECT (team_id - 1) * {USERS_PER_TEAM} + 1 + luck %% {USERS_PER_TEAM} AS user_id,
                     date_trunc('hour', %(now)s::timestamptz) - interval '364 days 7 hours'
                         + id::bigint * 364 * 2400 / %(jobs)s * interval '36 s' AS started_at) b,
     (VALUES {", ".join(map(str, [(kind, *machine) for kind, machine in enumerate(MACHINES)]))})
         machine (kind, provider, zone, instance_type, accelerator, gpus, spot, usd_per_hour)
WHERE kind = (team_id + luck %% {MACHINES_PER_TEAM}) %% {len(MACHINES)}
"""
_OWNER = "team_id cost_owner_id user_id username"
_DAYS = """plan, LATERAL (VALUES (started_at::date), (started_at::date + 1)) days (day)
           WHERE day::timestamptz < ended_at"""
_ON_DAY = (
    "extract(epoch FROM least(ended_at, (day + 1)::timestamptz) - greatest(started_at, day::timestamptz))"
)


def seed(jobs: int, teams: int) -> None:
    """Teams are team1 and so on; eng1 is in team1, and admin sees all."""
    _add_people(teams)
    with transaction.atomic(), _without_indexes():
        run("SET CONSTRAINTS ALL IMMEDIATE")  # No index can be built while checks are pending.
        run("SET LOCAL work_mem = '256MB'; SET LOCAL maintenance_work_mem = '256MB'")
        run(_PLAN, {"jobs": jobs, "teams": teams, "now": run("SELECT now()")[0][0]})
        job = f"id name {_OWNER} state labels accelerator gpus started_at ended_at"
        _insert(Job, "plan", job, created_at="started_at", site="provider")
        attempt = "id provider zone instance_type accelerator gpus spot usd_per_hour started_at ended_at"
        _insert(Attempt, "plan", f"{attempt} labels", job_id="id", number="1", needs_posting="false")
        _insert(
            Entry,
            _DAYS,
            f"{_OWNER} day provider accelerator spot",
            **_amounts(_ON_DAY),
            **{"attempt_id": "id", "usage_day": "day", "posted_at": "ended_at"},
            **{"saved_usd": "0", "running": "false", "fingerprint": "''"},
        )
        _insert(
            CostRecord,
            "plan",
            f"{_OWNER} name provider instance_type zone accelerator spot",
            **_amounts("extract(epoch FROM ended_at - started_at)"),
            **{"first_day": "started_at::date", "last_day": "(ended_at - interval '1 s')::date"},
            **{"unpriced_gpu_hours": "0", "estimated_usd": "0", "mixed": "false", "moved": "false"},
            failed="state = 'failed'",
            rated_usd="usd_per_hour * extract(epoch FROM ended_at - started_at) / 3600",
            longest_attempt_id="id",
            longest_seconds="extract(epoch FROM ended_at - started_at)",
        )
        _add_up("costs_entry", "costs_dailytotal", "day")
        _add_up("costs_dailytotal", "costs_monthlytotal", "month")
    run(f"VACUUM ANALYZE {', '.join(TABLES)}")
    run("ANALYZE accounts_team, accounts_costowner, accounts_user, accounts_membership")
    _check_against_the_ledger(list(range(1, jobs + 1, max(1, jobs // 500))))


def signed_in(username: str) -> Client:
    """For pages and the API."""
    user = User.objects.get(username=username)
    client = Client(HTTP_HOST="localhost", HTTP_AUTHORIZATION=f"Bearer {issue_token(user, 'benchmark')}")
    client.force_login(user)
    return client


def _add_people(teams: int) -> None:
    change_tier("scale", None)
    made = Team.objects.bulk_create(Team(name=f"team{number + 1}") for number in range(teams))
    CostOwner.objects.bulk_create(
        CostOwner(name=f"{team}/work{number}", team=team)
        for team in made
        for number in range(OWNERS_PER_TEAM)
    )
    users = User.objects.bulk_create(User(username=f"eng{n + 1}") for n in range(teams * USERS_PER_TEAM))
    Membership.objects.bulk_create(
        Membership(user=user, team=made[n // USERS_PER_TEAM]) for n, user in enumerate(users)
    )
    User.objects.create(username="admin", role=Role.ADMIN)


def _add_up(source: str, table: str, unit: str) -> None:
    dates = {name: f"date_trunc('{unit}', {name}::timestamp)::date" for name in ("day", "usage_day")}
    key = ", ".join(dates.get(name, name) for name in TOTAL_KEY)
    run(
        f"""INSERT INTO {table} ({", ".join(TOTAL_KEY)}, seconds, gpu_hours, usd, saved_usd)
            SELECT {key}, sum(seconds), sum(gpu_hours), sum(usd), 0 FROM {source} GROUP BY {key} ORDER BY 1"""
    )


def _amounts(seconds: str) -> dict[str, str]:
    return {
        "job_id": "id",
        "seconds": seconds,
        "gpu_hours": f"gpus * {seconds} / 3600",
        "usd": f"usd_per_hour * {seconds} / 3600",
        "usd_per_gpu_hour": "usd_per_hour::numeric / gpus",
        "priced": "true",
        "estimated": "false",
    }


def _insert(model: type[Model], source: str, as_planned: str, **expressions: str) -> None:
    expressions |= {name: name for name in as_planned.split()}
    rest = {}  # What the ORM would put into the other columns that may not be null.
    for field in model._meta.concrete_fields:
        default = field.get_default()
        if field.attname not in expressions and not field.null and default is not None:
            rest[field.attname] = json.dumps(default) if isinstance(default, list | dict) else default
    run(
        f"""INSERT INTO {model._meta.db_table} ({", ".join([*expressions, *rest])})
            SELECT {", ".join([*expressions.values(), *["%s"] * len(rest)])} FROM {source}""",
        list(rest.values()),
    )


@contextmanager
def _without_indexes() -> Iterator[None]:
    indexes = run(
        """SELECT indexname, indexdef FROM pg_indexes
           WHERE tablename = ANY(%s) AND indexname NOT IN (SELECT conname FROM pg_constraint)""",
        [TABLES],
    )
    run(f"DROP INDEX {', '.join(name for name, _ in indexes)}")
    yield
    for _, definition in indexes:
        run(definition)


def _check_against_the_ledger(job_ids: list[int]) -> None:
    def rows() -> list[list[object]]:
        return [list(m.objects.filter(job__in=job_ids).order_by("pk").values()) for m in (Entry, CostRecord)]

    seeded = rows()
    ledger.post(job_ids)
    cost_records.refresh(job_ids)
    if rows() != seeded or len(seeded[1]) != len(job_ids):
        raise SystemExit("The seeded rows are not what the ledger would have written.")
