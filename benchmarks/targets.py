import sys


class Targets:
    """`with Targets() as targets:` prints each figure beside its target, and exits 1 if one is missed."""

    def __init__(self) -> None:
        self.missed = False

    def __enter__(self) -> "Targets":
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        if error_type is None and self.missed:
            sys.exit(1)

    def at_most(self, name: str, figure: float, limit: float) -> None:
        self.check(name, f"{round(figure, 2):,}", figure <= limit, f"at most {limit:,}")

    def at_least(self, name: str, figure: float, limit: float) -> None:
        self.check(name, f"{round(figure, 2):,}", figure >= limit, f"at least {limit:,}")

    def check(self, name: str, figure: object, met: bool, target: object) -> None:
        self.missed |= not met
        print(f"{'ok    ' if met else 'MISSED'} {name}: {figure} (target: {target})", flush=True)
