from itertools import product

from reaper.rules.decision import Assessment, Condition
from reaper.rules.tasks import combine


def test_a_job_is_idle_only_if_all_its_tasks_are():
    for conditions in product(Condition, repeat=3):
        job = combine([("task", Assessment(condition, "")) for condition in conditions])
        assert (job.condition == Condition.IDLE) == (set(conditions) == {Condition.IDLE})


def test_tasks_with_one_reason_are_named_together():
    idle, busy = Assessment(Condition.IDLE, "It is idle."), Assessment(Condition.BUSY, "It works.")
    job = combine([("a", idle), ("b", busy), ("c", idle)])
    assert (job.condition, job.reason) == (Condition.PARTIAL, "a, c: It is idle. b: It works.")
