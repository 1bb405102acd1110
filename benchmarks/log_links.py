"""Finding links and tracked runs in hostile lines, of 2,000,000 characters against 200,000."""

import time
import timeit

from benchmarks.targets import Targets
from jobs.logs.links import with_links
from jobs.logs.tracking import with_runs_in

SHORT, LONG = 200_000, 2_000_000
# A line is one of the starts, and then one of the pieces again and again.
STARTS = ["", "http://", "http://a/("]
PIECES = [
    "a", ".", "(", ")", "()", "a@", "<", "http://", "http://(", "http://[a", "http://a ", "/a/b/runs/",
    "/#/experiments/", "wandb: View run ", "wandb: View run at http://a/b/c/runs/d ",
]  # fmt: skip


def seconds(start: str, piece: str, length: int) -> float:
    line = f"{start}{piece * (length // len(piece))} /runs/\n"
    rounds = timeit.repeat(
        lambda: (with_links(line), with_runs_in(line, [], 0)), timer=time.process_time, number=1, repeat=2
    )
    return min(rounds)


def main() -> None:
    with Targets() as targets:
        times = [
            [seconds(start, piece, size) for size in (SHORT, LONG)] for start in STARTS for piece in PIECES
        ]
        print(f"The slowest page of {SHORT:,} characters: {max(short for short, _ in times) * 1000:.0f} ms")
        targets.at_most("the worst growth", max(long / short for short, long in times), 20)


if __name__ == "__main__":
    main()
