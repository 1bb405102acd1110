"""The memory of web, worker, scheduler and stores at rest, after a job has run and pages were shown."""

import time

from benchmarks.targets import Targets
from benchmarks.visitors import megabytes, visitors
from tests.support.fake_backend import spec_text
from tests.support.stack import Stack, free_port

PAGES = [
    "/jobs/",
    "/jobs/new/",
    "/jobs/1/",
    "/costs/",
    "/costs/teams/platform/",
    "/costs/finance/",
    "/reaper/",
]
ON_SLURM = "providers: [lab]\nclusters: [{name: lab, infra: slurm/lab, usd_per_gpu_hour: {H100: '3'}}]"


def at_rest(env: dict[str, str], organisation: str) -> float:
    with Stack(env={"WEB_CONCURRENCY": "2", **env}) as stack:
        stack.apply(organisation)
        spec = spec_text(owner="platform/general")
        stack.api().post("/api/v1/jobs/", json={"spec": spec}).raise_for_status()
        (visitor,) = visitors(stack, ["admin"])
        for path in PAGES * 6:
            visitor.open(path)
        if visitor.errors:
            raise SystemExit(visitor.errors[0])
        time.sleep(60)
        return megabytes(stack)


def main() -> None:
    with Targets() as targets:
        targets.at_most("with the local runner, MB", at_rest({}, "providers: [local]"), 700)
        # Nothing listens there, but the worker loads all that it needs to talk to SkyPilot.
        skypilot = {"SKYPILOT_API_SERVER_ENDPOINT": f"http://127.0.0.1:{free_port()}"}
        targets.at_most("with SkyPilot configured, MB", at_rest(skypilot, ON_SLURM), 700)


if __name__ == "__main__":
    main()
