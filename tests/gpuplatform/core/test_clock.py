from datetime import timedelta

import pytest
from django.utils import timezone

from gpuplatform.core import clock
from gpuplatform.core.models import Heartbeat

MINUTE = timedelta(minutes=1)


def beat(seconds_ahead):
    return Heartbeat.objects.create(loop="a", beat_at=timezone.now() + timedelta(seconds=seconds_ahead))


@pytest.mark.parametrize(("seconds_ahead", "is_fresh"), [(-90, False), (-30, True), (8, True), (3600, False)])
def test_a_time_in_the_future_is_not_fresh(seconds_ahead, is_fresh):
    assert clock.is_fresh(timezone.now() + timedelta(seconds=seconds_ahead), MINUTE) is is_fresh


@pytest.mark.parametrize(("seconds_ahead", "is_kept"), [(-90, True), (65, True), (3600, False)])
def test_only_a_time_that_cannot_be_right_is_pulled_back(db, seconds_ahead, is_kept):
    stored = beat(seconds_ahead).beat_at
    clock.pull_back(Heartbeat.objects.all(), "beat_at", longest=MINUTE)
    after = Heartbeat.objects.get().beat_at
    assert after == stored if is_kept else after <= timezone.now()
