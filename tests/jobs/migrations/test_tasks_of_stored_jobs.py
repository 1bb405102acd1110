from datetime import timedelta
from pathlib import Path

from django.db import connection

import jobs.migrations
from tests.jobs.migrations.test_state_in_columns import THEN, migrate_to, start_at

HOUR = timedelta(hours=1)
NAMES = sorted(path.stem for path in Path(jobs.migrations.__file__).parent.glob("0*.py"))
SPLIT = next(index for index, name in enumerate(NAMES) if name.endswith("_tasks_of_stored_jobs"))


def test_an_ended_group_gets_tasks_whose_attempts_do_not_overlap_and_keeps_its_owner(db):
    old = start_at(NAMES[SPLIT - 2])
    team = old.get_model("accounts.Team").objects.create(name="search")
    owner = old.get_model("accounts.CostOwner").objects.create(name="search/ranking", team=team)
    stored = {
        "group": ("succeeded", [(0, 4), (1, 9), (5, 9)]),
        "recovered": ("succeeded", [(0, 4), (4, 9)]),
        "live": ("running", [(0, 4), (1, 9)]),
    }
    for name, (state, spans) in stored.items():
        ended_at = None if state == "running" else THEN + 9 * HOUR
        job = old.get_model("jobs.Job").objects.create(
            name=name, origin="discovered", state=state, ended_at=ended_at, team=team, cost_owner=owner
        )
        for number, (start, end) in enumerate(spans, 1):
            times = {"started_at": THEN + start * HOUR, "ended_at": THEN + end * HOUR}
            job.attempts.create(number=number, gpus=1, needs_posting=False, **times)
    connection.check_constraints()

    new = migrate_to(NAMES[SPLIT])

    tasks = new.get_model("jobs.Task").objects.all()
    assert [(task.job.name, task.name, [each.number for each in task.attempts.all()]) for task in tasks] == [
        ("group", "task 1", [1, 3]),
        ("group", "task 2", [2]),
    ]
    assert {(task.team_id, task.cost_owner_id) for task in tasks} == {(team.pk, owner.pk)}
    assert new.get_model("jobs.Attempt").objects.filter(needs_posting=False).count() == 7
