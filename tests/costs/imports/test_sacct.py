"""The output here is written after sacct(1) of Slurm 22.05, not captured from a cluster.

The manual gives the ids, times, durations, states and the options -P, -p and -D. That Elapsed leaves out
Suspended is from Slurm's as_mysql_jobacct_process.c.
"""

from decimal import Decimal

import pytest

from costs.imports.sacct import FIELDS
from tests.costs.imports.files import gpu_hours, read, refused

A100 = "billing=32,cpu=32,gres/gpu:a100=4,gres/gpu=4,mem=200G,node=1"
USUAL = {
    "JobName": "train",
    "User": "ana",
    "Account": "vision",
    "Cluster": "campus",
    "State": "COMPLETED",
    "Start": 9,
    "End": 11,
    "Suspended": "00:00:00",
    "AllocTRES": A100,
}


def record(job_id, **fields):
    """A number is an hour of one day."""
    fields = {"JobID": job_id, **USUAL, **fields}
    return {name: f"2026-11-03T{at:02}:00:00" if isinstance(at, int) else at for name, at in fields.items()}


def output(*records, fields=FIELDS, end=""):
    names = fields.split(",")
    lines = [names, *([each.get(name, "") for name in names] for each in records)]
    return "".join(f"{'|'.join(line)}{end}\n" for line in lines)


@pytest.mark.parametrize("end", ["", "|"], ids=["-P", "-p"])
def test_it_is_read_as_it_comes(end):
    half_hour = {"Start": 10, "End": "2026-11-03T10:30:00", "AllocTRES": "cpu=8,gres/gpu:a100=1,gres/gpu=1"}
    history = read(
        output(
            record("7001"),
            *(record(f"7001.{step}", User="") for step in ("batch", "extern", "0")),
            record("7002_1", State="TIMEOUT", Account="speech", **half_hour),
            record("7002_[2-9%2]", State="PENDING", Start="Unknown", End="Unknown", AllocTRES=""),
            record("7003", State="CANCELLED by 1203", Start="None", AllocTRES=""),
            record("7004", State="RUNNING", End="Unknown"),
            record("7005", State="CANCELLED by 1203", Start=11, AllocTRES=""),
            end=end,
        )
    )
    assert gpu_hours(history) == Decimal("8.5")
    assert [(job.job_id, job.cost_owner, job.state, job.ending) for job in history.jobs] == [
        ("7001", "vision", "succeeded", "COMPLETED"),
        ("7002_1", "speech", "failed", "TIMEOUT"),
    ]
    assert history.notes == [
        "Left out 3 rows of Slurm's steps, which are part of their jobs.",
        "Left out 3 rows of jobs that never started.",
        "Left out 1 job still running, for a later import.",
    ]


def test_each_part_of_a_heterogeneous_job_has_its_own_gpus():
    parts = record("8+0"), record("8+0.0"), record("8+1", AllocTRES="cpu=2,gres/gpu=1"), record("8+1.0")
    assert gpu_hours(read(output(*parts))) == 10


def test_a_requeued_job_has_an_attempt_for_each_run():
    runs = record("9", State="REQUEUED"), record("9", Start=12, End=13, State="CANCELLED by 0")
    [job] = read(output(*runs)).jobs
    assert (len(job.rows), job.state, job.ending) == (2, "cancelled", "CANCELLED")


@pytest.mark.parametrize(
    "later",
    [
        [],
        [record("9", State="PENDING", Start="Unknown", End="Unknown")],
        [record("9", Start=12, End="Unknown")],
    ],
)
def test_a_requeued_job_waits_for_its_last_run(later):
    history = read(output(record("9", State="REQUEUED"), *later))
    assert history.jobs == []
    assert "1 job still running" in history.notes[-1]


def test_joined_exports_count_a_job_once():
    first = output(
        record("1"), record("2", State="RUNNING", End="Unknown"), record("3", Start="Unknown", End="Unknown")
    )
    history = read(first + output(record("1"), record("2"), record("3")))
    assert gpu_hours(history) == 24
    assert history.notes[0] == "Left out 2 rows that sacct listed twice."


@pytest.mark.parametrize(
    ("field", "value"),
    [("Suspended", "1-00:30:00"), ("Elapsed", "01:30:00"), ("ElapsedRaw", "5400")],
)
def test_time_spent_suspended_is_not_billed(field, value):
    job = record("1", End="2026-11-04T11:00:00", **{field: value})
    history = read(output(job, fields=f"JobID,Start,End,AllocTRES,{field}"))
    assert gpu_hours(history) == 6
    assert history.notes[0].startswith("Suspended time is not billed")


@pytest.mark.parametrize(
    ("tres", "accelerator", "gpus"),
    [
        (A100, "a100", 4),
        ("cpu=8,gres/gpu=2,gres/gpumem=80G,gres/gpuutil=95", "", 2),
        ("cpu=8,gres/gpu:h100=2", "h100", 2),
        ("gres/gpu:a100=1,gres/gpu:v100=2,gres/gpu=3", "a100+v100", 3),
        ("gres/gpu:a100=1,gres/gpu=3", "a100+other", 3),
        ("billing=8,cpu=8,mem=40G,node=1", "", 0),
    ],
)
def test_the_gpus_are_those_allocated(tres, accelerator, gpus):
    machines = read(output(record("1", AllocTRES=tres))).jobs[0].rows[0].machines
    assert (machines.accelerator, machines.gpus) == (accelerator, gpus)


def test_gpus_that_slurm_does_not_count_are_pointed_out():
    shard, untracked = read(output(record("1", AllocTRES="cpu=1,gres/shard=2"))).notes
    assert "shard" in shard
    assert "AccountingStorageTRES" in untracked


@pytest.mark.parametrize("name", ["a|b||c", '"big" run', '"open'])
def test_a_jobs_name_may_hold_anything(name):
    [job, _] = read(output(record("1", JobName=name), record("2"))).jobs
    assert (job.name, job.user) == (name, "ana")


def test_each_cluster_numbers_its_own_jobs():
    jobs = read(output(record("1"), record("1", Cluster="lab"), record("1", Cluster="")), provider="Old").jobs
    assert [(job.scope, job.job_id, job.rows[0].machines.provider) for job in jobs] == [
        ("campus", "1", "campus"),
        ("lab", "1", "lab"),
        ("old", "1", "Old"),
    ]


def test_unix_times_need_no_time_zone():
    job = record("1", Start="1792888200", End="1792891800")  # 02:30 in Berlin, before and after the change
    assert gpu_hours(read(output(job), zone="Europe/Berlin")) == 4


@pytest.mark.parametrize(
    ("text", "line", "says"),
    [
        (output(record("1"), fields="JobID,Start,End"), 1, "no column AllocTRES"),
        ("JobID    JobName \n-------- ------- \n1        train \n", 1, "cuts long values short"),
        (output(record("1", AllocTRES="")), 2, "does not list what the job held"),
        (output(record("1", AllocTRES="gres/gpu=x")), 2, "no whole number"),
        (output(record("1", Suspended="long")), 2, "not a duration"),
        (output(record("1", Comment="a|b"), fields=f"{FIELDS},Comment"), 2, "holds a '|'"),
    ],
)
def test_a_refusal_gives_the_command_to_run(text, line, says):
    [problem] = refused(text)
    assert problem.line == line
    assert says in problem.message
    assert FIELDS in problem.message
