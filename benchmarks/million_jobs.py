"""Pages, reports and the export, at a million jobs of 200 teams over a year."""

import argparse
import html
import re
import statistics
from collections import defaultdict
from datetime import UTC, datetime, timedelta
from functools import partial

import psutil
from django.db import connection
from django.test import Client

from benchmarks.database import own_server, run, seconds, use, use_new, usual_seconds
from benchmarks.targets import Targets
from benchmarks.year import seed, signed_in

TODAY = datetime.now(UTC).date()
MONTH, YEAR = (f"from={TODAY - timedelta(days=days)}&to={TODAY}" for days in (29, 365))
# Who opens each, and how many times longer it may take.
PAGES = {
    "job list of an admin": ("admin", "/jobs/", 2),
    "job list of an engineer": ("eng1", "/jobs/", 2),
    "a team's 30-day page": ("eng1", f"/costs/teams/team1/?{MONTH}", 2),
    "the year's spend page": ("admin", f"/costs/?{YEAR}", 3),
}
BARE_YEAR = "SELECT team_id, sum(usd), sum(gpu_hours) FROM costs_dailytotal WHERE day >= %s GROUP BY team_id"
BARE_COPY = """COPY (SELECT job_id, name, team_id, cost_owner_id, username, provider, instance_type, zone,
                            spot, seconds, gpu_hours, usd_per_gpu_hour, usd,
                            unpriced_gpu_hours, estimated_usd
                     FROM costs_costrecord) TO STDOUT (FORMAT csv, HEADER)"""


def load(client: Client, path: str) -> None:
    """With the panels that a browser would fetch next."""
    reply = client.get(path)
    assert reply.status_code == 200, (path, reply.status_code)
    for panel in re.findall(r'hx-get="([^"]*)"[^<>]*hx-trigger="load', reply.text):
        assert client.get(html.unescape(panel), headers={"HX-Request": "true"}).status_code in (200, 204)


def compare_pages(targets: Targets, clients: dict[tuple[str, str], Client]) -> None:
    times = defaultdict(list)
    for size in ["small", "large"] * 3:  # in turns, so that a busy moment hits both
        use(size)
        for name, (username, path, _) in PAGES.items():
            times[name, size].append(usual_seconds(partial(load, clients[size, username], path), times=5))
    for name, (_, _, limit) in PAGES.items():
        small, large = (statistics.median(times[name, size]) for size in ("small", "large"))
        targets.at_most(f"{name}, {large * 1000:.0f} ms against {small * 1000:.0f} ms", large / small, limit)


def compare_year(targets: Targets, admin: Client) -> None:
    path = f"/api/v1/costs/summary/?{YEAR}&group_by=team"
    bare_sql = partial(run, BARE_YEAR, [TODAY - timedelta(days=365)])
    assert len(admin.get(path).json()["rows"]) == len(bare_sql())
    bare, ours = usual_seconds(bare_sql), usual_seconds(partial(admin.get, path))
    targets.at_most(f"year by team, {ours * 1000:.0f} ms against SQL's {bare * 1000:.0f} ms", ours / bare, 3)


def compare_labels(targets: Targets, admin: Client) -> None:
    paths = [f"/api/v1/costs/summary/?{MONTH}&group_by={group}" for group in ("user", "label:project")]
    by_user, by_label = (admin.get(path).json() for path in paths)
    assert by_label["total_usd"] == by_user["total_usd"]
    assert len(by_label["rows"]) > 1
    turns = [[seconds(partial(admin.get, path)) for path in paths] for _ in range(9)]
    user, label = map(statistics.median, zip(*turns, strict=True))
    targets.at_most(
        f"month by label, {label * 1000:.0f} ms against {user * 1000:.0f} ms by user", label / user, 3
    )


def compare_export(targets: Targets, admin: Client, jobs: int) -> None:
    process = psutil.Process()
    before = peak = process.memory_info().rss

    def export() -> None:
        nonlocal peak
        lines = 0
        for chunk in admin.get(f"/api/v1/costs/export/?{YEAR}").streaming_content:
            lines += chunk.count(b"\n")
            peak = max(peak, process.memory_info().rss)
        assert lines == jobs + 1, lines

    def copy() -> None:
        with connection.cursor() as cursor, cursor.copy(BARE_COPY) as rows:
            while rows.read():
                pass

    turns = [(seconds(copy), seconds(export)) for _ in range(3)]
    bare, ours = map(statistics.median, zip(*turns, strict=True))
    targets.at_most(f"export of {jobs:,} rows, {ours:.2f} s against COPY's {bare:.2f} s", ours / bare, 3)
    targets.at_most("extra memory of the exporting process, MB", (peak - before) / 1e6, 50)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=1_000_000)
    parser.add_argument("--small", type=int, default=10_000, help="the size that pages are compared with")
    parser.add_argument("--teams", type=int, default=200)
    options = parser.parse_args()
    with Targets() as targets, own_server():
        clients = {}
        for size, jobs in (("small", options.small), ("large", options.jobs)):
            use_new(size)
            print(f"{jobs:,} jobs seeded in {seconds(partial(seed, jobs, options.teams)):.0f} s", flush=True)
            clients |= {(size, username): signed_in(username) for username in ("admin", "eng1")}
        compare_pages(targets, clients)
        compare_year(targets, clients["large", "admin"])
        compare_labels(targets, clients["large", "admin"])
        compare_export(targets, clients["large", "admin"], options.jobs)


if __name__ == "__main__":
    main()
