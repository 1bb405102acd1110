"""The last 30 days of a year of 10,000 jobs: ours against SkyPilot's `cost_report` on the same jobs."""

import argparse
import json
import shutil
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.database import own_server, run, usual_seconds
from benchmarks.targets import Targets
from benchmarks.year import seed, signed_in
from tests.support.needs import ROOT
from tests.support.offline_skypilot import environment

JOBS = """SELECT job_id, username, extract(epoch FROM attempt.started_at)::int,
                 extract(epoch FROM attempt.ended_at)::int,
                 provider, zone, instance_type, attempt.accelerator, attempt.gpus::int, spot
          FROM jobs_attempt attempt JOIN jobs_job job ON job.id = job_id"""


def skypilots_report(catalogs: Path) -> dict[str, float]:
    with TemporaryDirectory(prefix="benchmark-") as home:
        shutil.copytree(catalogs, Path(home, ".sky/catalogs/v8"), copy_function=shutil.copyfile)
        Path(home, ".sky/config.yaml").write_text("allowed_clouds: [aws, gcp, azure, lambda]\n")
        output = subprocess.check_output(
            [sys.executable, Path(__file__).with_name("skypilot_cost_report.py")],
            input=json.dumps(run(JOBS)),
            text=True,
            env=environment(home),
        )
    return json.loads(output.splitlines()[-1])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=10_000)
    parser.add_argument(
        "--catalogs", type=Path, default=ROOT.parent / "shared/data/catalog", help="holds <cloud>/vms.csv"
    )
    options = parser.parse_args()
    if not options.catalogs.is_dir():
        parser.error(f"SkyPilot needs price catalogs, and {options.catalogs} is no folder. Give --catalogs.")
    with Targets() as targets, own_server():
        seed(options.jobs, teams=200)
        theirs = skypilots_report(options.catalogs)
        print(f"SkyPilot: {theirs['jobs']:,} jobs in {theirs['seconds']:.2f} s")

        # SkyPilot counts back from this moment, so our whole days hold a few jobs more.
        admin, today = signed_in("admin"), datetime.now(UTC).date()
        dates = f"from={today - timedelta(days=30)}&to={today}"

        def by_job() -> int:
            return b"".join(admin.get(f"/api/v1/costs/export/?{dates}").streaming_content).count(b"\n") - 1

        def by_team() -> int:
            return len(admin.get(f"/api/v1/costs/summary/?{dates}&group_by=team").json()["rows"])

        same = theirs["jobs"] <= by_job() <= theirs["jobs"] * 1.05
        targets.check("jobs in our report", by_job(), same, "SkyPilot's, and at most a day's more")
        for name, report in (("each job's cost", by_job), ("spend by team", by_team)):
            ours = usual_seconds(report, times=21)
            targets.at_least(f"{name} in {ours * 1000:.1f} ms, times faster", theirs["seconds"] / ours, 100)


if __name__ == "__main__":
    main()
