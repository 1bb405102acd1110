"""How far a long command has got: one line on a terminal, and nothing in a pipe or a log."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

from tqdm import tqdm

# Takes the arguments of tqdm. With `disable=None` it draws only where standard error is a terminal.
progress_bar = partial(tqdm, disable=None, leave=False)

# What is being done, how many are done, and of how many if that is known.
Progress = Callable[[str, int, int | None], None]
_CLEAR_LINE = "\r\x1b[K"


def silent(doing: str, done: int, total: int | None) -> None:
    pass


@contextmanager
def on_terminal() -> Iterator[Progress]:
    if not sys.stderr.isatty():
        yield silent
        return

    def show(doing: str, done: int, total: int | None) -> None:
        of = "" if total is None else f" of {total:,}"
        print(f"{_CLEAR_LINE}{doing}: {done:,}{of}", end="", file=sys.stderr, flush=True)

    try:
        yield show
    finally:
        print(_CLEAR_LINE, end="", file=sys.stderr, flush=True)
