"""Apply an organisation file: all of it, or nothing."""

from copy import deepcopy
from typing import IO, Any

from django.db import DataError, IntegrityError, transaction
from rest_framework.fields import empty

from gpuplatform.accounts.audit import audit
from gpuplatform.accounts.models import Organisation, User
from gpuplatform.accounts.orgfile.checking import check, plain_data, report_unknown_keys
from gpuplatform.accounts.orgfile.section import Path, Run, Section
from gpuplatform.core import hooks
from gpuplatform.core.problems import Problem, Refusal
from gpuplatform.formats import textfiles, yamlfiles

MAX_BYTES = 2 * 1024 * 1024


def read_file(stream: IO[bytes]) -> str:
    data = stream.read(MAX_BYTES + 1)
    if len(data) > MAX_BYTES:
        raise yamlfiles.too_large(MAX_BYTES)
    return textfiles.decode(data)


def apply_file(text: str, actor: User | None = None, *, dry_run: bool = False, source: str = "file") -> Run:
    """Return what changed, or what would. Raises a Refusal that holds every problem."""
    document = yamlfiles.load(textfiles.normalise(text), MAX_BYTES)
    run = Run(actor, dry_run, lines={}, problems=list(document.problems))
    data = plain_data(document.root, run.lines) if document.root else {}
    if not isinstance(data, dict):
        message = "An organisation file holds keys, such as 'users:' and 'teams:', at the left margin."
        raise Refusal(Problem("invalid", message, line=run.lines[()]))
    sections: list[Section] = [section() for app in hooks.installed() for section in app.file_sections]
    report_unknown_keys(data, [section.key for section in sections if "." not in section.key], run)

    with transaction.atomic():
        # Two files at once take turns.
        Organisation.objects.select_for_update().get(pk=Organisation.current().pk)
        _apply_sections(sections, data, run)
        if run.problems:
            raise Refusal(sorted(run.problems, key=lambda problem: problem.line or 0))
        if run.changes:
            audit(actor, "organisation.apply", source, changes=run.changes)
        transaction.set_rollback(dry_run)
    if dry_run:
        run.notes.clear()
    if not data:
        run.notes.append("The file is empty.")
    return run


def _apply_sections(sections: list[Section], data: dict[str, Any], run: Run) -> None:
    valid: dict[Path, Any] = {}
    for section in sections:
        prefix = f"{section.key}."
        more_keys = [other.key.removeprefix(prefix) for other in sections if other.key.startswith(prefix)]
        field = deepcopy(section.field)
        for path, written in _values(section, data):
            run.path = path
            value = check(field, written, run, more_keys)
            if value is empty:
                names = map(written.get, ("name", "username")) if isinstance(written, dict) else [written]
                run.rejected.update(name for name in names if isinstance(name, str))
            elif "." not in section.key or path[:2] in valid:
                run.parent = valid.get(path[:2], {})
                valid[path] = value
                _apply_value(section, value, run)
    run.path = ()
    for section in sections:
        section.finish(run)


def _apply_value(section: Section, value: Any, run: Run) -> None:
    """What a section's own checks let through still ends as a problem on its line."""
    try:
        with transaction.atomic():
            section.apply(value, run)
    except Refusal as refusal:
        for problem in refusal.problems:
            run.problem(problem.message, code=problem.code)
    except DataError:
        run.problem("A value here is too long or too large to store. Make it smaller.")
    except IntegrityError:
        run.problem("This clashes with something that is stored already. Check its name and its values.")


def _values(section: Section, data: dict[str, Any]) -> list[tuple[Path, Any]]:
    outer, _, inner = section.key.partition(".")
    if outer not in data:
        return []
    places: list[tuple[Path, Any]] = [((outer,), data[outer])]
    if inner:
        items = [(path, item) for path, item in _items(places) if isinstance(item, dict)]
        places = [((*path, inner), item[inner]) for path, item in items if inner in item]
    return _items(places) if section.many else places


def _items(places: list[tuple[Path, Any]]) -> list[tuple[Path, Any]]:
    return [
        ((*path, index), item)
        for path, value in places
        for index, item in enumerate(value if isinstance(value, list) else [value])
    ]
