"""Slurm lists a job's steps under it, as 7101.batch or 7101.0. They run on the job's own GPUs."""

import re
from collections import defaultdict
from datetime import datetime

from costs.imports.rows import Row, counted
from gpuplatform.formats.tables import Table

_STEP = re.compile(r"(?P<job>\d+(?:[_+]\d+)?)\.(?:(?P<name>batch|extern|interactive)|\d+(?:\+\d+)?)")


def without_steps(rows: list[Row], table: Table, notes: list[str], from_slurm: bool = False) -> list[Row]:
    """Elsewhere `1040.5` may be a job's own id, so only a named step shows that a file came from Slurm."""
    dotted = [(row, step) for row in rows if (step := _STEP.fullmatch(row.job_id))]
    if not dotted:
        return rows
    jobs: dict[tuple[str, str], list[Row]] = defaultdict(list)
    for row in rows:
        jobs[row.scope, row.job_id].append(row)
    has_steps = from_slurm or any(step["name"] for _, step in dotted)
    spans = {} if has_steps else {key: _span(runs) for key, runs in jobs.items()}
    left_out = set()
    for row, step in dotted:
        job = row.scope, step["job"]
        if job not in jobs:
            if from_slurm or step["name"]:
                message = f"{row.job_id!r} is a step of job {step['job']}, which is not in the file."
                table.reject(row.line, "job_id", f"{message} Add the job's own row, or remove this one.")
        elif has_steps:
            left_out.add(row.line)
        elif row.start and (span := spans[job]) and span[0] <= row.start < span[1]:
            message = (
                f"{row.job_id!r} ran during job {step['job']}, so it may be a Slurm step on that job's GPUs. "
                "Remove it if it is, or else give it an id without a dot."
            )
            table.reject(row.line, "job_id", message)
    if left_out:
        count = counted(len(left_out), "row")
        notes.append(f"Left out {count} of Slurm's steps, which are part of their jobs.")
    return [row for row in rows if row.line not in left_out]


def _span(runs: list[Row]) -> tuple[datetime, datetime] | None:
    times = [time for run in runs for time in (run.start, run.end) if time]
    return (min(times), max(times)) if times else None
