"""The spec as a form. The text is the only truth: the form shows it, and each change is an edit of it."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

from gpuplatform.core.problems import Problem
from gpuplatform.formats import yamlfiles, yamlnodes
from gpuplatform.formats.spelling import nearest
from gpuplatform.formats.yamlnodes import Node, Scalar, is_empty
from jobs.spec import edit, schema
from jobs.spec.model import COST_OWNER_LABEL, DEV_LABEL
from jobs.spec.parse import MAX_NAME

COST_OWNER = f"labels.{COST_OWNER_LABEL}"
# Each field, with the other places where a spec may have written it.
FIELDS: dict[str, tuple[str, ...]] = {
    "name": (),
    COST_OWNER: (f"resources.{COST_OWNER}",),
    f"labels.{DEV_LABEL}": (f"resources.labels.{DEV_LABEL}",),
    "cloud": ("resources.infra", "resources.cloud"),
    "resources.accelerators": ("resources.gpus",),
    "resources.cpus": (),
    "resources.memory": (),
    "resources.use_spot": (),
    "resources.priority_class": (),
    "num_nodes": (),
    "max_duration": ("labels.max_duration", "resources.labels.max_duration"),
    "max_cost": ("labels.max_cost", "resources.labels.max_cost"),
    "workdir": (),
    "setup": (),
    "run": (),
}
TABLES = ("envs", "secrets", "file_mounts")
_BOOLEANS = ("resources.use_spot", f"labels.{DEV_LABEL}")
_MAX_OWNER_FIXES = 5


@dataclass(frozen=True)
class Change:
    path: Sequence[str]
    value: str | None = None  # None removes the key
    rename: str | None = None


@dataclass(frozen=True)
class Fix:
    label: str
    change: Change

    @property
    def as_json(self) -> str:
        return json.dumps(asdict(self.change))


def apply_change(text: str, change: Change) -> str:
    root = yamlfiles.load(text).root
    path = _written_path(root, change.path)
    if change.rename:
        return edit.rename_field(text, path, change.rename)
    if change.value is None:
        return edit.remove_field(text, path)
    if not _is_editable(root, change.path):
        raise edit.not_editable(path)
    return edit.set_field(text, path, change.value)


def node_of(root: Node | None, field: str) -> Node | None:
    return edit.find(root, _written_path(root, field.split(".")))


def form_values(root: Node | None) -> dict[str, Any]:
    """A text for each field, the rows of each table, and the fields that only the YAML can change."""
    values: dict[str, Any] = {field: _shown_value(root, field) for field in FIELDS}
    values["read_only"] = [field for field in FIELDS if not _is_editable(root, field.split("."))]
    for table in TABLES:
        node = edit.find(root, [table])
        rows = node.values if isinstance(node, yamlnodes.Mapping) else {}
        values[table] = [_table_row(name, value) for name, value in rows.items()]
    return values


def _table_row(name: str, node: Node) -> dict[str, Any]:
    editable = isinstance(node, Scalar) and "\n" not in node.text
    return {"name": name, "value": _one_line(node), "editable": editable}


def key_of(field: str) -> schema.Key:
    key = schema.Key("", keys=schema.SPEC)
    for name in filter(None, field.split(".")):
        key = key.keys.get(name, schema.Key(""))
    return key


def completions(keys: Mapping[str, schema.Key], offered: Mapping[str, Sequence[str]]) -> dict[str, Any]:
    """The schema for the editor, with this organisation's own values in place of the examples."""
    return {
        name: {
            "help": key.help,
            "values": offered.get(name) or key.values,
            "keys": completions(key.keys, offered),
        }
        for name, key in keys.items()
    }


def fixes_for(problem: Problem, root: Node | None, cost_owners: Sequence[str]) -> list[Fix]:
    path = (problem.field or "").split(".")
    if problem.field == "name" and problem.code in ("required", "invalid"):
        name = _name_from(root)
        return [Fix(f"Name it {name}", Change(path, name))]
    if problem.field == "resources" and problem.code == "required":
        return [Fix("Make it a CPU job", Change(["resources", "cpus"], "2+"))]
    if problem.field == COST_OWNER and problem.code.startswith("cost_owner"):
        return [Fix(f"Bill {owner}", Change(path, owner)) for owner in cost_owners[:_MAX_OWNER_FIXES]]
    if problem.code not in ("unknown_key", "not_run", "not_allowed") or not edit.find(root, path):
        return []
    remove = Fix("Remove it", Change(path))
    meant = nearest(path[-1], key_of(".".join(path[:-1])).keys)
    if meant and f"'{meant}'?" in problem.message and not edit.find(root, [*path[:-1], meant]):
        return [Fix(f"Rename to {meant}", Change(path, rename=meant)), remove]
    return [remove]


def _written_path(root: Node | None, path: Sequence[str]) -> Sequence[str]:
    places = [path, *(other.split(".") for other in FIELDS.get(".".join(path), ()))]
    return next((place for place in places if edit.find(root, place)), path)


def _is_editable(root: Node | None, path: Sequence[str]) -> bool:
    """One line of text cannot stand for a structure, nor for a value that the alternatives override."""
    field = ".".join(path)
    if any(_overrides(root, field)):
        return False
    node = edit.find(root, _written_path(root, path))
    # Several accelerators are shown on one line, and are read back from it.
    return node is None or isinstance(node, Scalar) or field == "resources.accelerators"


def _overrides(root: Node | None, field: str) -> list[Node | None]:
    """What each alternative under `any_of` or `ordered` writes for the field, if anything."""
    places = [place.split(".") for place in (field, *FIELDS.get(field, ()))]
    keys = [place[1] for place in places if len(place) == 2 and place[0] == "resources"]
    listed = edit.find(root, ["resources", "any_of"]) or edit.find(root, ["resources", "ordered"])
    overrides = []
    for alternative in listed.items if isinstance(listed, yamlnodes.Sequence) else [listed]:
        written = (edit.find(alternative, [key]) for key in keys)
        overrides.append(next((node for node in written if not is_empty(node)), None))
    return overrides


def _shown_value(root: Node | None, field: str) -> str:
    inherited, overrides = node_of(root, field), _overrides(root, field)
    if not any(overrides):
        return _field_value(field, inherited)
    texts = (_field_value(field, node or inherited) or "default" for node in overrides)
    return " or ".join(dict.fromkeys(texts))


def _field_value(field: str, node: Node | None) -> str:
    """A choice is spelt as the form's list spells it."""
    if isinstance(node, Scalar):
        if field in _BOOLEANS and node.boolean is not None:
            return str(node.boolean).lower()
        if field == "resources.priority_class" and node.keyword.lower() in key_of(field).values:
            return node.keyword.lower()
    return _one_line(node)


def _one_line(node: Node | None) -> str:
    if isinstance(node, yamlnodes.Sequence):
        return f"[{', '.join(map(_one_line, node.items))}]"
    if isinstance(node, yamlnodes.Mapping):
        pairs = (
            name if is_empty(value) else f"{name}: {_one_line(value)}" for name, value in node.values.items()
        )
        return f"{{{', '.join(pairs)}}}"
    return node.text if isinstance(node, Scalar) and not node.is_null else ""


def _name_from(root: Node | None) -> str:
    """The name as written, made legal; or else that of the script which it runs."""
    script = re.search(r"\b(\w[\w-]{0,40})\.(py|sh)\b", _one_line(edit.find(root, ["run"])))
    written = _one_line(edit.find(root, ["name"])) or (script[1] if script else "")
    return re.sub("[^A-Za-z0-9]+", "-", written)[:MAX_NAME].strip("-") or "my-job"
