"""A whole preview request over HTTP, against SkyPilot's optimizer alone, on the same catalogs."""

import argparse
import csv
import json
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from benchmarks.targets import Targets
from jobs.catalog.placement import PRICED_CLOUDS
from tests.support.fake_backend import spec_text
from tests.support.needs import ROOT
from tests.support.offline_skypilot import environment
from tests.support.stack import ApiSession, Stack

Resources = dict[str, Any]


def requests_in(catalog: Path) -> list[Resources]:
    keys = {"cpus": "cpus", "memory": "memory", "pinned_cloud": "infra"}
    return [
        {"accelerators": f"{row['gpu']}:{row['count']}", "use_spot": row["spot"] == "1"}
        | {key: row[column] for column, key in keys.items() if row[column]}
        for row in csv.DictReader((catalog / "cheapest.csv").read_text().splitlines())
    ]


@contextmanager
def skypilot(catalog: Path) -> Iterator[Callable[[Resources], dict[str, Any]]]:
    with tempfile.TemporaryDirectory() as home:
        shutil.copytree(catalog, Path(home, ".sky/catalogs/v8"))
        command = [sys.executable, "-P", str(Path(__file__).with_name("skypilot_optimizer.py"))]
        pipes: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        with subprocess.Popen(command, env=environment(home), text=True, **pipes) as process:

            def optimize(resources: Resources) -> Any:
                assert process.stdin
                assert process.stdout
                print(json.dumps(resources), file=process.stdin, flush=True)
                return next(json.loads(line) for line in process.stdout if line.startswith("{"))

            yield optimize


def preview(api: ApiSession, resources: Resources) -> dict[str, Any]:
    body = {"spec": spec_text(owner="platform/general", resources=json.dumps(resources))}
    began = time.perf_counter()
    reply = api.post("/api/v1/jobs/preview/", json=body)
    seconds = time.perf_counter() - began
    assert reply.ok or reply.json()["errors"][0]["code"] == "no_offer", reply.text
    return {
        "seconds": seconds,
        "price": float(reply.json()["placement"]["usd_per_hour"]) if reply.ok else None,
    }


def agree(resources: Resources, ours: float | None, theirs: float | None) -> bool:
    """Where SkyPilot takes spot only, a spec allows on-demand too."""
    if ours is None or theirs is None:
        return theirs is None and (ours is None or resources["use_spot"])
    return abs(ours - theirs) < 1e-5 or (resources["use_spot"] and ours < theirs)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--catalog", type=Path, default=ROOT.parent / "shared/data/catalog")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    asked = requests_in(options.catalog)
    with Targets() as targets, Stack() as stack, skypilot(options.catalog) as optimize:
        stack.manage("sync_prices", "--from", options.catalog.resolve())
        stack.apply(f"providers: [{', '.join(PRICED_CLOUDS)}]")
        api = stack.api()
        # Each side reads its code and its catalogs first. Then they take turns, under the same load.
        for resources in asked[:3]:
            preview(api, resources)
            optimize(resources)
        runs = [(each, preview(api, each), optimize(each)) for each in asked * options.rounds]

        ours, theirs = (1000 * statistics.median(run[side]["seconds"] for run in runs) for side in (1, 2))
        print(f"{len(runs)} requests, median: preview {ours:.1f} ms, SkyPilot's optimizer {theirs:.0f} ms")
        targets.at_least("times faster", theirs / ours, 10)
        differing = sum(not agree(each, mine["price"], other["price"]) for each, mine, other in runs)
        targets.at_most("prices that differ", differing, 0)
        targets.at_most(
            "downloads that SkyPilot tried while timed", sum(run[2]["blocked"] for run in runs), 0
        )


if __name__ == "__main__":
    main()
