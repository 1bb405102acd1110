"""GPUs for a machine that has none: readings from a script, and a stand-in nvidia-smi."""

from datetime import UTC, datetime, timedelta

import time_machine

from gpuplatform.notifications.models import InboxItem
from reaper.models import Watch
from reaper.readings import store
from reaper.rules.series import Gpu, Series
from reaper.sweep.sweeper import sweep
from tests.support.organisation import make_attempt, make_job

START = datetime(2026, 3, 14, 9, tzinfo=UTC)
T0 = START.timestamp()

# Answers --query-gpu in the documented form. The job's own GPUs read $GPU_USE. Under Slurm it shows the
# whole node, as it does without device limits, and the neighbours' GPUs are busy.
NVIDIA_SMI = r"""#!/bin/bash
[[ $1 == --query-gpu=* && $2 == --format=csv,noheader,nounits ]] || { echo "Invalid combination"; exit 2; }
for index in $([ "$SLURM_JOB_ID" ] && seq 0 7 || echo 0); do
  [[ ,${CUDA_VISIBLE_DEVICES:-0}, == *,$index,* ]] && use=${GPU_USE:-90} || use=100
  row=
  for field in $(tr , ' ' <<<"${1#*=}"); do
    case $field in
      index) row+=", $index" ;;
      uuid) row+=", GPU-00000000-0000-0000-0000-00000000000$index" ;;
      utilization.gpu) row+=", $use" ;;
      power.draw) row+=", $((70 + use * 6)).25" ;;
      power.limit) row+=", 700.00" ;;
      memory.used) row+=", 10240" ;;
      memory.total) row+=", 81559" ;;
      *) echo "Field \"$field\" is not a valid field to query."; exit 2 ;;
    esac
  done
  echo "${row#, }"
done
"""


def at(minute):
    return START + timedelta(minutes=minute)


def points(script, minutes, every=60):
    """`script` is a level, or gives one for each minute since START; None is no reading."""
    level = script if callable(script) else lambda _: script
    seconds = range(0, int(minutes * 60) + 1, every)
    return [(T0 + second, value) for second in seconds if (value := level(second / 60)) is not None]


def gpus_of(*scripts, minutes=180, every=60, power=None):
    def series(script):
        return Series.of(*zip(*points(script, minutes, every), strict=True))

    return {
        f"GPU {index}": Gpu(series(script), lambda: None if power is None else series(power))
        for index, script in enumerate(scripts)
    }


def record(job, *scripts, minutes=180, power=None, node="node", task=None):
    frames = {}
    for index, script in enumerate(scripts):
        for second, value in points(script, minutes):
            frames.setdefault(int(second), {})[str(index)] = value
    store.save(
        store.Frame(
            job.pk, node, second, use, {} if power is None else dict.fromkeys(use, power), task and task.pk
        )
        for second, use in frames.items()
    )


def gpu_job(org, *scripts, minutes=180, power=None, user=None, owner=None, attempt=None, **fields):
    """Running since START at $3 a GPU-hour, with a script for each GPU."""
    fields = {"gpus": len(scripts) or 1, **fields}
    job = make_job(user or org.engineer, owner or org.ranking, **fields)
    make_attempt(job, START, **{"usd_per_hour": str(3 * fields["gpus"]), **(attempt or {})})
    record(job, *scripts, minutes=minutes, power=power)
    return job


def sweep_at(*minutes):
    for minute in minutes:
        with time_machine.travel(at(minute), tick=False):
            sweep()


def watch_of(job):
    return Watch.objects.get(job=job)


def told(user, kind):
    return [item.notification for item in InboxItem.objects.filter(user=user, notification__kind=kind)]


def is_stopped(job):
    job.refresh_from_db()
    return job.stop_requested_at is not None
