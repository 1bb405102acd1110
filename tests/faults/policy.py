import os
from pathlib import Path

from jobs.policy.base import Policy


class FaultyPolicy(Policy):
    """Raises for as long as a file exists."""

    name = "faulty"

    def apply(self, plan, submission):
        if Path(os.environ["FAULT_SWITCHES"], "policy").exists():
            raise RuntimeError("A company's policy has a bug.")
