"""What an app needs in order to add a key to the organisation file."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import timedelta
from decimal import Decimal
from typing import Any, TypeVar
from unicodedata import normalize

from django.core.exceptions import ValidationError
from django.core.validators import EMPTY_VALUES
from django.db.models import Model, QuerySet
from rest_framework.fields import Field

from gpuplatform.accounts.audit import audited_values, is_secret
from gpuplatform.accounts.models import User
from gpuplatform.core.money import plain
from gpuplatform.core.problems import Problem
from gpuplatform.formats.durations import format_duration
from gpuplatform.formats.spelling import nearest
from gpuplatform.formats.yamlschema import Path, dotted, line_of

M = TypeVar("M", bound=Model)
MAX_SUGGESTIONS = 20  # Each compares a misspelt name with every stored one.


class Section:
    """One key of the file. Sections run in the order listed, in one transaction, each after the writes of
    those before it. A dry run or any problem rolls all back, so a section only writes to the database."""

    key: str  # `clusters`; or `teams.gpu_quota`, for a key inside the items of another section
    field: Field[Any, Any, Any, Any]  # checks the value: a serializer or a field. Every scalar is text
    many = False  # the key holds a list, and `field` and `apply` see one item at a time

    def apply(self, value: Any, run: "Run") -> None:
        """Write one valid value. A key that the file leaves out or empty is not in it."""
        raise NotImplementedError

    def finish(self, run: "Run") -> None:
        """Check what holds only once every section has been applied."""


@dataclass
class Run:
    """One application of a file. Each `*at` is a path below the value being applied: `"members", 2`."""

    actor: User | None
    dry_run: bool
    lines: dict[str, int]
    path: Path = ()
    parent: dict[str, Any] = field(default_factory=dict)  # for `teams.gpu_quota`, the valid team item
    problems: list[Problem] = field(default_factory=list)
    changes: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)  # Warnings and new secrets, which are never recorded.
    rejected: set[str] = field(default_factory=set)  # names of the items that were not valid
    _seen: dict[str, int] = field(default_factory=dict)

    def changed(self, sentence: str) -> None:
        """Printed and audited, so it holds no secret."""
        self.changes.append(sentence)

    def problem(self, message: str, *at: str | int, code: str = "invalid") -> None:
        path = (*self.path, *at)
        field = ".".join(str(part)[:60] for part in path)
        words = ".".join(part[:60] for part in path if isinstance(part, str))
        text = f"{words}: {message}" if words else message
        self.problems.append(Problem(code, text, field or None, self._line(path)))

    @contextmanager
    def reporting(self, *at: str | int) -> Iterator[None]:
        """Turn the ValidationError of a check that the forms also use into a problem."""
        try:
            yield
        except ValidationError as error:
            self.problem(" ".join(error.messages), *at)

    def once(self, label: str, *at: str | int) -> bool:
        """Whether the file names this thing for the first time. A second time is a problem."""
        if label in self._seen:
            self.problem(f"{label} is also on line {self._seen[label]}. Keep one.", *at, code="duplicate")
            return False
        self._seen[label] = self._line((*self.path, *at))
        return True

    def find(self, model: type[M], name: str, *at: str | int) -> M | None:
        """The user, team or other named row that the file refers to. A missing one is a problem."""
        column = "username" if model is User else "name"
        rows = model._default_manager
        if model is User:
            found = only_match(rows.filter(username__iexact=User.normalize_username(name)))
        else:
            found = rows.filter(name=stored_name(model, name)).first()
        # An item with a problem of its own was not written; one message about it is enough.
        if found is None and name not in self.rejected:
            kind = model._meta.verbose_name
            is_early = len(self.problems) < MAX_SUGGESTIONS
            meant = nearest(name, rows.values_list(column, flat=True)) if is_early else None
            fix = f"Did you mean '{meant}'?" if meant else f"Add it under {model._meta.verbose_name_plural}."
            self.problem(f"There is no {kind} '{name[:100]}'. {fix}", *at, code="unknown_name")
        return found

    def upsert(self, model: type[M], label: str, lookup: dict[str, Any], /, **values: Any) -> M:
        """Create the row or bring it up to date, and say which."""
        row = model._default_manager.filter(**lookup).first()
        if row is not None:
            return self.update(row, label, **values)
        row = model._default_manager.create(**lookup, **values)
        self.created(row, label, values)
        return row

    def created(self, row: Model, label: str, columns: Iterable[str]) -> None:
        """Say that the row is new, with the values of these columns. Encrypted ones are not shown."""
        values = audited_values(row, columns)
        said = [f"{name}: {_shown(value)}" for name, value in values.items() if _is_telling(row, name, value)]
        self.changed(f"Created {label} ({'; '.join(said)})." if said else f"Created {label}.")

    def update(self, row: M, label: str, /, **values: Any) -> M:
        """Save the values that differ, and say so. Those of encrypted fields are not shown."""
        differing = {name: value for name, value in values.items() if getattr(row, name) != value}
        for name, value in differing.items():
            how = "" if is_secret(row, name) else f" from {_shown(getattr(row, name))} to {_shown(value)}"
            self.changed(f"Changed {name} of {label}{how}.")
            setattr(row, name, value)
        row.save(update_fields=list(differing))
        return row

    def _line(self, path: Path) -> int:
        return line_of(dotted(path), self.lines) or 1


def only_match(rows: QuerySet[M]) -> M | None:
    """`first()` would sort by id, for which PostgreSQL may walk the whole table and pass over the index."""
    return next(iter(rows), None)


def stored_name(model: type[Model], name: str) -> str:
    """The name as a stored row spells it, with its accents joined to their letters or apart."""
    if name.isascii():
        return name
    spellings = (name, normalize("NFC", name), normalize("NFD", name))
    return next((each for each in spellings if model._default_manager.filter(name=each).exists()), name)


def _shown(value: Any) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, Decimal):
        return plain(value)
    if isinstance(value, timedelta):
        return format_duration(value)
    if isinstance(value, list) and value:
        return f"[{', '.join(map(_shown, value))}]"
    if isinstance(value, dict) and value:
        return "{" + ", ".join(f"{key}: {_shown(each)}" for key, each in value.items()) + "}"
    return "nothing" if value in EMPTY_VALUES else str(value)


def _is_telling(row: Model, column: str, value: Any) -> bool:
    """An empty value says nothing, and neither does a flag at its default. A rate of zero does."""
    if isinstance(value, bool):
        return bool(value != getattr(type(row)(), column))
    return value not in EMPTY_VALUES
