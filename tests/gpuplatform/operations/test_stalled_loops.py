from datetime import timedelta

import pytest
import time_machine
from django.utils import timezone

from gpuplatform.core.models import Heartbeat
from gpuplatform.operations.stalls import loop_statuses, note_start


@pytest.fixture(autouse=True)
def loops(settings, db):
    settings.LOOPS = {"quick": 1, "hourly": 3600}


def beat(loop, **ago):
    Heartbeat.objects.update_or_create(loop=loop, defaults={"beat_at": timezone.now() - timedelta(**ago)})


def stalled():
    return [loop.name for loop in loop_statuses() if loop.is_stalled]


def test_each_loop_is_held_to_its_own_pace():
    beat("quick", seconds=30)
    beat("hourly", minutes=125)
    assert stalled() == []
    beat("quick", minutes=3)
    assert stalled() == ["quick"]
    beat("hourly", minutes=140)
    assert stalled() == ["quick", "hourly"]


def test_time_counts_from_the_start_for_a_loop_that_never_ran_or_was_off():
    beat("hourly", days=3)
    note_start()
    assert stalled() == []
    with time_machine.travel(timezone.now() + timedelta(minutes=3)):
        assert stalled() == ["quick"]


def test_a_round_or_a_start_in_the_future_is_not_recent():
    with time_machine.travel(timezone.now() + timedelta(hours=1)):
        note_start()
        beat("quick", seconds=0)
    beat("hourly", seconds=-2)  # by a worker whose clock is slightly ahead
    assert stalled() == ["quick"]
    assert str(loop_statuses()[0]) == "quick (no round since the clock was set back)"


def test_every_page_says_so_until_the_loop_runs_again(org, client):
    def page_of(user):
        client.force_login(user)
        return client.get("/jobs/").text

    beat("quick", minutes=10)
    assert "may be out of date. Tell an admin." in page_of(org.engineer)
    assert 'class="banner danger">Background work has stalled' in page_of(org.engineer)
    assert "Late: quick (last round 10 minutes ago)" in page_of(org.admin)
    beat("quick", seconds=0)
    assert "has stalled" not in page_of(org.admin)
