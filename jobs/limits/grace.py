"""A job with a limit gets SIGTERM, and time to save, before its machines go.

SkyPilot's cancel and down give neither: a Pod is deleted by force, and a VM is just terminated. With
`graceful` they close the job's output, and wait only for cached mounts. But both wait for a `down` or `stop`
hook on the first machine, so the signal comes from there.
"""

import shlex
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from django.conf import settings

from jobs.backends import terminate
from jobs.backends.base import GRACE_VARIABLE
from jobs.policy.base import Outcome, Plan, Policy, Submission, changed

# As SkyPilot finds its own Python, which has psutil and Ray.
SKY_PYTHON = (
    'env -u PYTHONPATH "$(cat "${SKY_RUNTIME_DIR:-$HOME}/.sky/python_path" 2>/dev/null || echo python3)"'
)
SECONDS_TO_REACH_NODES = 20


class GracePolicy(Policy):
    name = "grace"

    def apply(self, plan: Plan, submission: Submission) -> Outcome | None:
        if not (plan.spec.max_duration or plan.spec.max_cost) or not plan.spec.run or not plan.options:
            return None
        seconds = settings.LIMIT_GRACE_SECONDS
        added: dict[str, Any] = {
            "before_run": {"grace": _trap()},
            "envs": {GRACE_VARIABLE: str(seconds)},
            "config": {"hooks": [hook(seconds)]},
        }
        options = tuple(option.adding(**added) for option in plan.options)
        message = f"When it is stopped, it gets SIGTERM and {seconds} seconds to save its work."
        return changed(replace(plan, options=options), message)


@cache
def hook(seconds: int) -> dict[str, Any]:
    source = shlex.quote(Path(terminate.__file__).read_text())
    return {
        "run": f'source={source}\ncd && {SKY_PYTHON} -c "$source" {seconds} "$source"',
        "events": ["stop", "down"],
        "timeout": seconds + SECONDS_TO_REACH_NODES,
    }


@cache
def _trap() -> str:
    return Path(__file__).with_name("trap.sh").read_text()
