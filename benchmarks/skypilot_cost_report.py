"""The baseline of `benchmarks.cost_report`, which runs this in a scratch HOME and pipes the jobs in.

It fills SkyPilot's own state, and times the function behind `sky cost-report`, without its HTTP server.
"""

import json
import pickle
import sys
import time
from functools import cache

from tests.support.offline_skypilot import close_the_network, use_default_accounts


def main() -> None:
    sys.addaudithook(close_the_network)
    import sky
    from sky import core, global_user_state

    use_default_accounts()

    @cache
    def resources(cloud: str, region: str, instance_type: str, gpu: str, gpus: int, spot: bool) -> bytes:
        made = sky.Resources(
            infra=f"{cloud}/{region}",
            instance_type=instance_type,
            accelerators=f"{gpu}:{gpus}",
            use_spot=spot,
        )
        assert made.get_cost(3600) > 0  # which also loads the catalog before the clock starts
        return pickle.dumps(made)

    clusters = [
        {
            "cluster_hash": f"hash{job_id}",
            "name": f"train-{job_id}",
            "num_nodes": 1,
            "launched_resources": resources(*machine),
            "usage_intervals": pickle.dumps([(start, end)]),
            "user_hash": username,
            "workspace": "default",
            "launched_at": start,
            "last_activity_time": end,
        }
        for job_id, username, start, end, *machine in json.load(sys.stdin)
    ]
    with global_user_state._db_manager.get_engine().begin() as state:
        state.execute(global_user_state.cluster_history_table.insert(), clusters)
    times = []
    for _ in range(2):
        began = time.perf_counter()
        report = core.cost_report(days=30)
        times.append(time.perf_counter() - began)
    print(json.dumps({"seconds": min(times), "jobs": sum(row["total_cost"] > 0 for row in report)}))


if __name__ == "__main__":
    main()
