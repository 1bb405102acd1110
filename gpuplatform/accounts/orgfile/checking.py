"""Hands the file's values to DRF's fields, and puts each of their complaints on its line."""

import re
from collections.abc import Collection
from dataclasses import replace
from typing import Any

from django.core.exceptions import ValidationError as DjangoValidationError
from rest_framework import serializers
from rest_framework.fields import Field, empty

from gpuplatform.accounts.orgfile.fields import Name
from gpuplatform.accounts.orgfile.section import Run
from gpuplatform.core.problems import Problem, Refusal
from gpuplatform.formats.yamlnodes import Mapping, Node, Scalar, Sequence, is_empty
from gpuplatform.formats.yamlschema import Path, YamlValue, dotted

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
_PAIR_WITHOUT_SPACE = re.compile(r"""(?P<key>[\w./-]+):(?!//)(?P<quote>["']?)(?P<value>[^"'\\]+)(?P=quote)""")


class Unquoted(str):
    """Text that was written without quotes, and so may mean a number or a boolean."""


def without_blanks(node: Node) -> Node:
    """An empty key or item counts as not written. Raises Refusal where a value would be lost that way."""
    if isinstance(node, Sequence):
        return replace(node, items=[without_blanks(item) for item in node.items if not is_empty(item)])
    if not isinstance(node, Mapping):
        return node
    keys, values = dict(node.keys), dict(node.values)
    # To YAML, `{role:admin}` and the 000 of `{usd: 10,000}` are keys with no value.
    for key in node.bare:
        pair = _PAIR_WITHOUT_SPACE.fullmatch(key.text)
        if not pair or pair["key"] in values:
            message = (
                f"'{key.text[:60]}' stands alone between the braces, where a comma ends a value. Write each "
                "'key: value' once, a number with no comma, a list in [ ], and text with a comma in quotes."
            )
            raise Refusal(Problem("syntax", message, line=key.line))
        keys[pair["key"]] = key
        values[pair["key"]] = replace(key, text=pair["value"], style=pair["quote"])
    values = {name: without_blanks(value) for name, value in values.items() if not is_empty(value)}
    return replace(node, keys={name: keys[name] for name in values}, values=values, bare=[])


def plain_data(node: Node) -> Any:
    """Dicts, lists and text."""
    if isinstance(node, Mapping):
        return {name: plain_data(value) for name, value in node.values.items()}
    if isinstance(node, Sequence):
        return [plain_data(item) for item in node.items]
    assert isinstance(node, Scalar)
    return node.text if node.style else Unquoted(node.text)


def numbered_items(value: YamlValue) -> list[YamlValue]:
    """A lone value stands for a list of one, and is numbered as DRF will number it."""
    return value.items() if isinstance(value.node, Sequence) else [value.child(0, value.node, value.line)]


def check(field: Field[Any, Any, Any, Any], value: YamlValue, run: Run, more_keys: Collection[str]) -> Any:
    """The valid value, or `empty` after reporting why it is not. `more_keys` belong to other sections."""
    earlier = len(run.problems)
    data = _data_for(field, value, more_keys)
    try:
        return field.run_validation(data)
    except (serializers.ValidationError, DjangoValidationError) as error:
        detail = error.detail if isinstance(error, serializers.ValidationError) else error.messages
        _report(detail, run, (), reported={problem.field for problem in run.problems[earlier:]})
        return empty


def _data_for(field: Any, value: YamlValue, more_keys: Collection[str] = ()) -> Any:
    """Reports unknown keys and wrong nesting, which DRF ignores or words badly."""
    node = value.node
    if isinstance(field, serializers.ListField | serializers.ListSerializer):
        return [_data_for(field.child, item) for item in _list_items(value, field.child)]
    if isinstance(field, serializers.Serializer):
        fields = {name: child for name, child in field.fields.items() if not child.read_only}
        given = value.known([*fields, *more_keys])
        if value.is_mapping:
            return {name: _data_for(fields[name], each) for name, each in given.items() if name in fields}
    elif isinstance(field, serializers.DictField):
        given = value.pairs("name: ...")
        if value.is_mapping:
            return {name: _data_for(field.child, each) for name, each in given.items()}
    elif isinstance(field, KEYWORD_FIELDS) and isinstance(node, Scalar):
        return node.keyword
    elif isinstance(field, (serializers.CharField, *KEYWORD_FIELDS)):
        value.text()
    return plain_data(node)


def _list_items(value: YamlValue, item_field: Any) -> list[YamlValue]:
    """`a, b` without brackets is a list too."""
    node = value.node
    if not isinstance(node, Scalar) or node.style or "," not in node.text:
        return numbered_items(value)
    if isinstance(item_field, Name):  # which may hold a comma
        message = f"{value.field} could be one name or several. Put one in quotes, or several in [ ]."
        value.report("invalid", message)
        return numbered_items(value)
    texts = re.split(r",\s+", node.text)
    return [value.child(index, replace(node, text=text), value.line) for index, text in enumerate(texts)]


def _report(detail: Any, run: Run, at: Path, reported: Collection[str | None]) -> None:
    if dotted((*run.path, *at)) in reported:
        return
    if isinstance(detail, dict):
        for key, inner in detail.items():
            _report(inner, run, at if key == "non_field_errors" else (*at, key), reported)
    elif isinstance(detail, list):
        for index, inner in enumerate(detail):
            _report(inner, run, at if isinstance(inner, str) else (*at, index), reported)
    else:
        code = getattr(detail, "code", None) or "invalid"
        run.problem(MESSAGES.get(code, str(detail)), *at, code=code)
