"""What an assessment rests on, as pages show it and the audit log keeps it."""

import math
from dataclasses import asdict
from datetime import UTC, datetime
from typing import Any

import numpy as np

from reaper.rules.decision import Assessment
from reaper.rules.rule import Rule
from reaper.rules.series import Gpus

SPARK_POINTS = 30


def evidence_of(assessment: Assessment, gpus: Gpus, rule: Rule, now: float) -> dict[str, Any]:
    return {
        "condition": assessment.condition.value,
        "reason": assessment.reason,
        "rule": asdict(rule),
        "window_start": _iso(now - rule.window),
        "window_end": _iso(now),
        "gpus": [
            {
                "name": gpu.name,
                "mean": round(gpu.mean, 1),
                "readings": gpu.readings,
                "longest_gap_seconds": round(gpu.longest_gap),
                "power": None if gpu.power is None else round(gpu.power),
            }
            for gpu in assessment.gpus
        ],
        "sparkline": _sparkline(gpus, rule, now),
    }


def _sparkline(gpus: Gpus, rule: Rule, now: float) -> list[int | None]:
    """The mean of all GPUs over the window; None where there is no reading."""
    if not gpus:
        return []
    ends = np.linspace(now - rule.window, now, SPARK_POINTS + 1)[1:]
    # Each point reaches back far enough that only a real gap breaks the line.
    starts = (ends - max(rule.window / SPARK_POINTS, rule.max_gap)).clip(now - rule.window)
    means = np.ma.masked_invalid([gpu.use.mean(starts, ends) for gpu in gpus.values()])
    return [
        None if math.isnan(mean) else round(mean) for mean in means.mean(axis=0).filled(math.nan).tolist()
    ]


def _iso(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="seconds")
