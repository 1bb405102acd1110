from collections import Counter

from jobs.lifecycle.backlog import QueuedJob, plan_launches


def backlog(priority, team, first_id, count=20):
    return [QueuedJob(job_id, team, priority) for job_id in range(first_id, first_id + count)]


def test_low_classes_leave_slots_for_the_top_two():
    low = [job for team in range(5) for job in backlog("automated-low-priority", team, 100 * team)]
    assert len(plan_launches(low, Counter(), slots=8).ready) == 6
    urgent = [
        QueuedJob(900, 1, "interactive"),
        QueuedJob(901, 1, "interactive"),
        QueuedJob(902, 1, "emergency"),
    ]
    assert plan_launches(low + urgent[:2], Counter({0: 3, 1: 3}), slots=8).ready == [900]
    assert plan_launches(low + urgent, Counter({0: 4, 1: 3}), slots=8).ready == [902]


def test_teams_take_turns():
    queued = backlog("automated-low-priority", 1, 0) + backlog("automated-low-priority", 2, 100)
    assert plan_launches(queued, Counter(), slots=8).ready == [0, 100, 1, 101, 2, 102]


def test_one_teams_backlog_leaves_room_for_another():
    assert plan_launches(backlog("lowest", 1, 0), Counter(), slots=8).ready == [0, 1, 2, 3]


def test_jobs_that_need_no_slot_never_wait():
    assert plan_launches([QueuedJob(1, 1, "lowest", needs_slot=False)], Counter({1: 99}), slots=8).ready == [
        1
    ]
