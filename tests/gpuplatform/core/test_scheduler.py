from datetime import timedelta

import pytest
import time_machine
from celery import Celery
from celery.beat import Service
from django.conf import settings
from django.utils import timezone


@pytest.fixture
def clock():
    with time_machine.travel(timezone.now(), tick=False) as clock:
        yield clock


@pytest.fixture
def start(clock, tmp_path):
    """Start the scheduler that the settings name, always on the same file."""

    def start():
        app = Celery(set_as_current=False, fixups=[])
        app.conf.update(beat_schedule=dict(settings.CELERY_BEAT_SCHEDULE), result_expires=None)
        named = getattr(settings, "CELERY_BEAT_SCHEDULER", None)
        scheduler = Service(app, schedule_filename=str(tmp_path / "schedule"), scheduler_cls=named).scheduler
        scheduler.sent, scheduler.producer = [], None
        scheduler.apply_entry = lambda entry, producer: scheduler.sent.append(entry.name)
        return scheduler

    return start


def rounds(scheduler, clock, seconds):
    scheduler.sent.clear()
    for _ in range(seconds):
        clock.shift(1)
        while not scheduler.tick():
            pass
    return list(scheduler.sent)


@pytest.mark.parametrize("restarts", [False, True])
def test_every_loop_goes_on_after_the_clock_jumps_ahead_and_back(start, clock, restarts):
    scheduler = start()
    clock.shift(timedelta(hours=1))
    assert set(rounds(scheduler, clock, 2)) == set(settings.LOOPS)
    clock.shift(timedelta(hours=-1))
    if restarts:
        scheduler.close()
        scheduler = start()

    sent = rounds(scheduler, clock, 10)
    assert set(sent) == set(settings.LOOPS)
    assert (sent.count("jobs.tasks.sweep"), sent.count("costs.tasks.purge")) == (10, 1)
    scheduler.close()
