"""Apply an organisation file: all of it, or nothing."""

from copy import deepcopy
from typing import IO, Any

from django.db import DataError, IntegrityError, transaction
from rest_framework.fields import empty

from gpuplatform.accounts.audit import audit
from gpuplatform.accounts.models import Organisation, User
from gpuplatform.accounts.orgfile.checking import check, numbered_items, plain_data, without_blanks
from gpuplatform.accounts.orgfile.section import Run, Section
from gpuplatform.core import hooks
from gpuplatform.core.problems import Problem, Refusal
from gpuplatform.formats import textfiles, yamlfiles
from gpuplatform.formats.yamlnodes import Mapping
from gpuplatform.formats.yamlschema import Path, YamlValue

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
    root = without_blanks(document.root or Mapping(line=1, start=0, end=0))
    if not isinstance(root, Mapping):
        message = "An organisation file holds keys, such as 'users:' and 'teams:', at the left margin."
        raise Refusal(Problem("invalid", message, line=root.line))
    sections: list[Section] = [section() for app in hooks.installed() for section in app.file_sections]
    keys = [section.key for section in sections if "." not in section.key]
    data = YamlValue(root, root.line, run.problems, run.lines).known(keys)

    with transaction.atomic():
        # Two files at once take turns.
        Organisation.objects.select_for_update().get(pk=Organisation.current().pk)
        _apply_sections(sections, data, run)
        if run.problems:
            raise Refusal(sorted(run.problems, key=lambda problem: problem.line or 0))
        if run.changes:
            audit(actor, "organisation.apply", source, changes=run.changes)
        transaction.set_rollback(dry_run)
    if not data:
        run.notes.append("The file is empty.")
    return run


def _apply_sections(sections: list[Section], data: dict[str, YamlValue], run: Run) -> None:
    valid: dict[Path, Any] = {}
    for section in sections:
        prefix = f"{section.key}."
        more_keys = [other.key.removeprefix(prefix) for other in sections if other.key.startswith(prefix)]
        field = deepcopy(section.field)
        for given in _values(section, data):
            path = run.path = given.path
            value = check(field, given, run, more_keys)
            if value is empty:
                written = plain_data(given.node)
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


def _values(section: Section, data: dict[str, YamlValue]) -> list[YamlValue]:
    outer, _, inner = section.key.partition(".")
    values = [data[outer]] if outer in data else []
    if inner:
        items = [item.pairs("") for value in values for item in numbered_items(value) if item.is_mapping]
        values = [item[inner] for item in items if inner in item]
    if section.many:
        return [item for value in values for item in numbered_items(value)]
    return values
