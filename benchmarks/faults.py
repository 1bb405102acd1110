"""The full fault run: see tests/faults/scenario.py."""

import argparse

from benchmarks.targets import Targets
from tests.faults import scenario


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=200)
    parser.add_argument("--seconds", type=int, default=100, help="over which the jobs are submitted")
    parser.add_argument("--seed", type=int, default=7)
    options = parser.parse_args()
    result = scenario.run(options.jobs, options.seconds, options.seed)
    print("Faults:", ", ".join(f"{name} × {count}" for name, count in sorted(result.faults.items())))
    with Targets() as targets:
        for name, (figure, wanted) in result.figures.items():
            targets.check(name, figure, figure == wanted, wanted)


if __name__ == "__main__":
    main()
