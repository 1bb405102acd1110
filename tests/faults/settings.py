"""The settings of the stack under faults. A process that loads them reads a clock that a file can step."""

import os
import threading
import time
from contextlib import suppress
from pathlib import Path

import time_machine

from tests.support.remote_fake_settings import *  # noqa: F403
from tests.support.remote_fake_settings import CELERY_BEAT_SCHEDULE, JOB_BACKENDS

# In a run with moves the fake also stands for SkyPilot. These loops would go round it.
JOB_BACKENDS["skypilot"] = JOB_BACKENDS["local"]
for loop in ("jobs.sky_launch.tasks.probe_server", "jobs.capacity.tasks.read_clusters"):
    CELERY_BEAT_SCHEDULE.pop(loop, None)

_traveller = time_machine.travel(time.time()).start()
_offset = 0
time.time()  # The first reading sets the new clock going.


def _follow_file():
    global _offset
    while True:
        with suppress(FileNotFoundError):
            wanted = int(Path(os.environ["FAULT_SWITCHES"], "clock").read_text())
            _traveller.shift(wanted - _offset)
            _offset = wanted
        time.sleep(0.1)


def _start_following():
    threading.Thread(target=_follow_file, daemon=True).start()


_start_following()
os.register_at_fork(after_in_child=_start_following)  # Gunicorn forks, and no thread survives that.
