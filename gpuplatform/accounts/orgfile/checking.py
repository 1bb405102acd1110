"""From YAML nodes to checked values, with every problem on its line."""

import re
from collections.abc import Collection
from dataclasses import replace
from typing import Any

from django.core.exceptions import ValidationError as DjangoValidationError
from rest_framework import serializers
from rest_framework.fields import Field, empty

from gpuplatform.accounts.orgfile.fields import Name
from gpuplatform.accounts.orgfile.section import Path, Run
from gpuplatform.core.problems import Problem, Refusal
from gpuplatform.formats.yamlfiles import Mapping, Node, Scalar, Sequence, as_keyword, is_empty, nearest

# DRF's own wording speaks of Python's types.
MESSAGES = {
    "required": "This key is missing. Add it.",
    "null": "This item is empty. Fill it in or remove it.",
    "blank": "This value is empty. Fill it in or remove the key.",
}
KEYWORD_FIELDS = (
    serializers.BooleanField,
    serializers.ChoiceField,
    serializers.DecimalField,
    serializers.IntegerField,
)
SCALAR_FIELDS = (serializers.CharField, *KEYWORD_FIELDS)
_PAIR_WITHOUT_SPACE = re.compile(r"""(?P<key>[\w./-]+):(?!//)(?P<quote>["']?)(?P<value>[^"'\\]+)(?P=quote)""")


class Unquoted(str):
    """Text that was written without quotes, and so may mean a number or a boolean."""


def plain_data(node: Node, lines: dict[Path, int], path: Path = ()) -> Any:
    """Dicts, lists and text. Empty keys and items are left out. Fills `lines`. Raises Refusal."""
    lines.setdefault(path, node.line)
    if isinstance(node, Mapping):
        lines.update({(*path, name): key.line for name, key in node.keys.items()})
        given = {name: value for name, value in _pairs(node).items() if not is_empty(value)}
        return {name: plain_data(value, lines, (*path, name)) for name, value in given.items()}
    if isinstance(node, Sequence):
        items = [item for item in node.items if not is_empty(item)]
        return [plain_data(item, lines, (*path, index)) for index, item in enumerate(items)]
    assert isinstance(node, Scalar)
    return node.text if node.style else Unquoted(node.text)


def _pairs(node: Mapping) -> dict[str, Node]:
    """To YAML, `{role:admin}` and the 000 of `{usd: 10,000}` are keys with no value, which would be lost."""
    pairs = dict(node.values)
    for key in node.bare:
        found = _PAIR_WITHOUT_SPACE.fullmatch(key.text)
        if not found or found["key"] in pairs:
            message = (
                f"'{key.text[:60]}' stands alone between the braces, where a comma ends a value. Write each "
                "'key: value' once, a number with no comma, a list in [ ], and text with a comma in quotes."
            )
            raise Refusal(Problem("syntax", message, line=key.line))
        pairs[found["key"]] = replace(key, text=found["value"], style=found["quote"])
    return pairs


def report_unknown_keys(data: dict[str, Any], known: Collection[str], run: Run, *at: str | int) -> None:
    for key in data:
        if key not in known:
            meant = nearest(key, known)
            fix = f"Did you mean '{meant}'?" if meant else f"The keys here are: {', '.join(known)}."
            run.problem(f"This key is not known. {fix}", *at, key, code="unknown_key")


def check(field: Field[Any, Any, Any, Any], data: Any, run: Run, more_keys: Collection[str] = ()) -> Any:
    """The valid value, or `empty` after reporting why it is not."""
    misshapen: list[Path] = []
    data = _shape(field, data, run, (), misshapen, more_keys)
    try:
        value = field.run_validation(data)
    except (serializers.ValidationError, DjangoValidationError) as error:
        detail = error.detail if isinstance(error, serializers.ValidationError) else error.messages
        _report(detail, run, (), misshapen)
        return empty
    return empty if misshapen else value


def _shape(
    field: Any, data: Any, run: Run, at: Path, misshapen: list[Path], more_keys: Collection[str] = ()
) -> Any:
    """Report unknown keys and wrong nesting. A lone value stands for a list of one."""
    if isinstance(field, serializers.ListField | serializers.ListSerializer):
        items = data if isinstance(data, list) else _lone_value_as_list(data, field.child, run, at)
        return [_shape(field.child, item, run, (*at, index), misshapen) for index, item in enumerate(items)]
    if isinstance(field, serializers.Serializer) and isinstance(data, dict):
        fields = {name: child for name, child in field.fields.items() if not child.read_only}
        report_unknown_keys(data, [*fields, *more_keys], run, *at)
        return {
            key: _shape(fields[key], data[key], run, (*at, key), misshapen) for key in data if key in fields
        }
    if isinstance(field, serializers.DictField) and isinstance(data, dict):
        return {key: _shape(field.child, value, run, (*at, key), misshapen) for key, value in data.items()}
    if isinstance(field, serializers.Serializer | serializers.DictField):
        first = next(iter(getattr(field, "fields", ["name"])))
        run.problem(f"Write keys with values here, such as {{{first}: ...}}.", *at)
        misshapen.append(at)
    elif isinstance(field, SCALAR_FIELDS) and not isinstance(data, str):
        run.problem("Write one value here, not a list or keys.", *at)
        misshapen.append(at)
    elif isinstance(field, KEYWORD_FIELDS) and isinstance(data, Unquoted):
        return as_keyword(data)
    return data


def _lone_value_as_list(data: Any, child: Any, run: Run, at: Path) -> list[Any]:
    if not isinstance(data, Unquoted) or "," not in data:
        return [data]
    if isinstance(child, Name):  # which may hold a comma
        run.problem("This could be one name or several. Put one in quotes, or several in [ ].", *at)
        return [data]
    return [Unquoted(item) for item in re.split(r",\s+", data)]


def _report(detail: Any, run: Run, at: Path, misshapen: list[Path]) -> None:
    if at in misshapen:
        return
    if isinstance(detail, dict):
        for key, inner in detail.items():
            _report(inner, run, at if key == "non_field_errors" else (*at, key), misshapen)
    elif isinstance(detail, list):
        for index, inner in enumerate(detail):
            _report(inner, run, at if isinstance(inner, str) else (*at, index), misshapen)
    else:
        code = getattr(detail, "code", None) or "invalid"
        run.problem(MESSAGES.get(code, str(detail)), *at, code=code)
