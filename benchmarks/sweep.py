"""Submitting sweeps of 50, 500 and 501 points over the API, and the job list with sweeps at its top."""

import argparse
import statistics
from collections import defaultdict
from functools import partial

from django.conf import settings

from benchmarks.database import own_server, run, seconds, use, use_new, usual_seconds
from benchmarks.million_jobs import load
from benchmarks.targets import Targets
from benchmarks.year import seed, signed_in
from gpuplatform.accounts.orgfile.apply import apply_file
from jobs.models import Job
from jobs.spec.matrix import MAX_POINTS
from jobs.sweeps.models import Sweep
from tests.jobs.sweeps.support import of_size, sweep_text
from tests.support.catalog import set_up_sites
from tests.support.organisation import api_as, make_organisation

ROUNDS = 5
RULES = """
budgets: [{team: search, usd: "100000000", action: block}]
limits: {approval_over_usd_per_hour: "100", max_gpus: 64}
"""
# Each of the newest 5,000 jobs joins one of ten sweeps.
INTO_SWEEPS = [
    """INSERT INTO sweeps_sweep (id, name, user_id, spec_text, origin_key, created_at, is_announced)
       SELECT n, 'sweep', (SELECT min(id) FROM accounts_user), '', '', now(), true
       FROM generate_series(1, 10) n""",
    """UPDATE jobs_job SET sweep_id = place / 500 + 1, point = mod(place, 500) + 1
       FROM (SELECT id, row_number() OVER (ORDER BY created_at DESC) - 1 AS place
             FROM jobs_job ORDER BY created_at DESC LIMIT 5000) newest
       WHERE jobs_job.id = newest.id""",
    "ANALYZE",
]


def compare_submits(targets: Targets) -> None:
    """Each point mounts a path of its own, under a budget, a cap and approval. The sizes take turns."""
    use_new("submits")
    api = api_as(make_organisation().engineer)
    api.defaults["SERVER_NAME"] = "localhost"
    set_up_sites()
    apply_file(RULES)

    def submit(points: int) -> None:
        text = sweep_text(of_size(points), "file_mounts: {/data: s3://runs/$N}\n")
        reply = api.post("/api/v1/sweeps/", {"spec": text})
        assert reply.status_code == (201 if points <= MAX_POINTS else 400), reply.text

    times = defaultdict(list)
    for points in (50, 500, MAX_POINTS + 1) * ROUNDS:
        times[points].append(seconds(partial(submit, points)))
        assert Job.objects.live().update(state="cancelled") == (points if points <= MAX_POINTS else 0)
    small, large, refused = map(statistics.median, times.values())
    targets.at_most(f"500 points against 50, {large:.2f} s and {small:.2f} s", large / small, 12)
    targets.at_most("seconds for 500 points", large, 10)
    targets.at_most("seconds to refuse one over the limit", refused, 0.2)
    submit(MAX_POINTS)
    sweep = Sweep.objects.latest("pk")
    page = usual_seconds(partial(load, signed_in("eng1"), sweep.get_absolute_url()), times=3)
    targets.at_most("seconds for its page", page, 2)
    targets.at_most(
        "seconds to stop all", seconds(partial(api.post, f"/api/v1/sweeps/{sweep.pk}/cancel/")), 30
    )
    assert not Job.objects.live().exists()


def compare_lists(targets: Targets, jobs: int) -> None:
    clients, times = {}, defaultdict(list)
    for size, count in (("small", 10_000), ("large", jobs)):
        use_new(size)
        seed(count, teams=200)
        for statement in INTO_SWEEPS:
            run(statement)
        clients |= {(size, username): signed_in(username) for username in ("admin", "eng1")}
        assert clients[size, "admin"].get("/jobs/").text.count("Sweep of 500") == 10
    for size, username in [*clients] * 3:
        use(size)
        times[size, username].append(usual_seconds(partial(load, clients[size, username], "/jobs/"), times=5))
    for username in ("admin", "eng1"):
        small, large = (statistics.median(times[size, username]) for size in ("small", "large"))
        name = f"job list of {username}, {large * 1000:.0f} ms against {small * 1000:.0f} ms"
        targets.at_most(name, large / small, 2)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=1_000_000, help="In the job list. 0 leaves it out.")
    options = parser.parse_args()
    settings.CELERY_BROKER_URL = "memory://localhost"
    with Targets() as targets, own_server():
        compare_submits(targets)
        if options.jobs:
            compare_lists(targets, options.jobs)


if __name__ == "__main__":
    main()
