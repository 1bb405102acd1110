from datetime import timedelta

import pytest
from django.utils import timezone

from gpuplatform.core import clock
from gpuplatform.core.models import Heartbeat

MINUTE = timedelta(minutes=1)


@pytest.mark.parametrize(
    ("seconds_ahead", "is_fresh", "is_leased"),
    [(-90, False, False), (-30, True, False), (8, True, True), (55, False, True), (3600, False, False)],
)
def test_a_time_in_the_future_is_not_fresh_and_holds_no_lease(db, seconds_ahead, is_fresh, is_leased):
    moment = timezone.now() + timedelta(seconds=seconds_ahead)
    Heartbeat.objects.create(loop="a", beat_at=moment)
    assert clock.is_fresh(moment, MINUTE) is is_fresh
    assert Heartbeat.objects.filter(clock.fresh("beat_at", MINUTE)).exists() is is_fresh
    assert Heartbeat.objects.filter(clock.leased("beat_at", MINUTE)).exists() is is_leased
