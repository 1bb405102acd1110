"""How far long work has got: a bar on a terminal, a report to whoever listens, and else nothing."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from io import StringIO
from typing import Any, NamedTuple, Never, TypeVar, overload

from tqdm import tqdm

Item = TypeVar("Item")


class Progress(NamedTuple):
    step: str
    done: int
    total: int


_listener: ContextVar[Callable[[Progress], None] | None] = ContextVar("progress_listener", default=None)


class _ReportingBar(tqdm):  # type: ignore[type-arg]
    def __init__(
        self, report: Callable[[Progress], None], items: Iterable[Any] | None, **options: Any
    ) -> None:
        self.report = report
        super().__init__(items, file=StringIO(), mininterval=0.5, **options)

    def display(self, msg: str | None = None, pos: int | None = None) -> None:
        self.report(Progress(self.desc, int(self.n), int(self.total or 0)))


@overload
def progress_bar(items: Iterable[Item], **options: Any) -> "tqdm[Item]": ...
@overload
def progress_bar(**options: Any) -> "tqdm[Never]": ...
def progress_bar(items: Iterable[Any] | None = None, **options: Any) -> "tqdm[Any]":
    """It takes tqdm's options."""
    if report := _listener.get():
        return _ReportingBar(report, items, **options)
    options.setdefault("disable", None)  # None hides it unless stderr is a terminal.
    return tqdm(items, leave=False, **options)


@contextmanager
def reporting_to(listener: Callable[[Progress], None]) -> Iterator[None]:
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)
