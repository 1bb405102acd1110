"""The baseline of `benchmarks.preview`, run as a script: times SkyPilot's optimizer on each line of input.

HOME holds the catalogs. Only what asks a cloud who we are is replaced, and the network is closed.
"""

import json
import logging
import sys
import time

from tests.support.offline_skypilot import blocked, close_the_network, use_default_accounts


def main() -> None:
    sys.addaudithook(close_the_network)
    import sky
    from sky import exceptions, optimizer
    from sky.utils import annotations

    logging.disable(logging.CRITICAL)
    use_default_accounts()

    for line in sys.stdin:
        annotations.clear_request_level_cache()  # as its API server does between requests
        task, dag = sky.Task.from_yaml_config({"run": "true", "resources": json.loads(line)}), sky.Dag()
        dag.add(task)
        blocked.clear()
        began = time.perf_counter()
        try:
            optimizer.Optimizer.optimize(dag, quiet=True)
        except exceptions.ResourcesUnavailableError:
            task.best_resources = None
        seconds = time.perf_counter() - began
        price = task.best_resources and float(task.best_resources.get_cost(3600))
        print(json.dumps({"seconds": seconds, "price": price, "blocked": len(blocked)}), flush=True)


if __name__ == "__main__":
    main()
