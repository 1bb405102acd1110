"""Slurm lists a job's steps under it, as 7101.batch or 7101.0. They run on the job's own GPUs."""

import re

from costs.imports.rows import Row, counted
from gpuplatform.formats.tables import Table

_STEP = re.compile(r"(?P<job>\d+(?:[_+]\d+)?)\.(?:(?P<name>batch|extern|interactive)|\d+(?:\+\d+)?)")


def without_steps(rows: list[Row], table: Table, notes: list[str], from_slurm: bool = False) -> list[Row]:
    """Elsewhere `1040.5` may be a job's own id, so only a named step shows that a file came from Slurm."""
    dotted = [(row, step) for row in rows if (step := _STEP.fullmatch(row.job_id))]
    jobs = {(row.scope, row.job_id) for row in rows} if dotted else set()
    has_steps = from_slurm or any(step["name"] for _, step in dotted)
    under_a_job = set()
    for row, step in dotted:
        if (row.scope, step["job"]) in jobs:
            under_a_job.add(row.line)
        elif from_slurm or step["name"]:
            message = f"{row.job_id!r} is a step of job {step['job']}, which is not in the file."
            table.reject(row.line, "job_id", f"{message} Add the job's own row, or remove this one.")
    if not under_a_job:
        return rows
    count = counted(len(under_a_job), "row")
    if not has_steps:
        notes.append(
            f"Kept {count} with another's id and a suffix, as on line {min(under_a_job)}. "
            "If those are Slurm's steps, remove them, or their jobs count twice."
        )
        return rows
    notes.append(f"Left out {count} of Slurm's steps, which are part of their jobs.")
    return [row for row in rows if row.line not in under_a_job]
