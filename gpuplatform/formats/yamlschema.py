"""Checks YAML against a schema, and collects every problem with its line on the way."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import Self

from gpuplatform.core.problems import Problem
from gpuplatform.formats import yamlnodes
from gpuplatform.formats.spelling import nearest, shown
from gpuplatform.formats.yamlnodes import Node, Scalar, is_empty

Path = tuple[str | int, ...]
_MAX_HINTED = 100  # finding the nearest key is slow, and nobody reads further


@dataclass(frozen=True)
class YamlValue:
    """One value of a document. A method that finds it wrong reports that, and returns nothing."""

    node: Node
    line: int
    problems: list[Problem]  # shared by all values of a document
    lines: dict[str, int]  # likewise: the line of each field seen so far
    path: Path = ()

    @property
    def field(self) -> str:
        return dotted(self.path)

    @property
    def is_mapping(self) -> bool:
        return isinstance(self.node, yamlnodes.Mapping)

    def report(self, code: str, message: str) -> None:
        self.problems.append(Problem(code, message, self.field or None, self.line))

    def expected(self, what: str) -> None:
        found = f", not {shown(self.node.text)}" if isinstance(self.node, Scalar) and self.node.text else ""
        self.report("invalid", f"{self.field} must be {what}{found}.")

    def child(self, key: str | int, node: Node, line: int) -> Self:
        child = replace(self, node=node, line=line, path=(*self.path, key))
        self.lines[child.field] = line
        return child

    def pairs(self, example: str) -> dict[str, Self]:
        """A mapping whose keys are the user's own."""
        node = self.node
        if isinstance(node, yamlnodes.Mapping):
            return {name: self.child(name, node.values[name], key.line) for name, key in node.keys.items()}
        if not is_empty(node):
            self.report("invalid", f"{self.field} must hold indented lines such as '{example}'.")
        return {}

    def known(self, keys: Collection[str]) -> dict[str, Self]:
        """A mapping whose keys the schema names. A key with no value counts as not written."""
        pairs = self.pairs(f"{next(iter(keys))}: ...")
        for name, value in pairs.items():
            if name not in keys:
                value.refuse_key(name, keys)
        return {name: value for name, value in pairs.items() if name in keys and not is_empty(value.node)}

    def refuse_key(self, name: str, keys: Collection[str]) -> None:
        hint = self.key_hint(name, keys) if len(self.problems) < _MAX_HINTED else "Remove it."
        self.report("unknown_key", f"Unknown key {shown(self.field)}. {hint}")

    def key_hint(self, name: str, keys: Collection[str]) -> str:
        if meant := nearest(name, keys):
            return f"Did you mean '{meant}'? Rename or remove it."
        return f"Remove it, or use one of: {', '.join(keys)}."

    def items(self) -> list[Self]:
        """A list's items; a single value counts as a list of one."""
        if isinstance(self.node, yamlnodes.Sequence):
            return [self.child(index, item, item.line) for index, item in enumerate(self.node.items)]
        return [self]

    def text(self) -> str | None:
        if isinstance(self.node, Scalar):
            return self.node.text
        message = f"{self.field} must be one value, not a list or keys. If it is text, put it in quotes."
        self.report("invalid", message)
        return None

    def match(self, pattern: str, what: str) -> re.Match[str] | None:
        """`what` ends the sentence "... must be", for a value that does not match."""
        if isinstance(self.node, Scalar):
            for text in (self.node.text.strip(), self.node.keyword):
                if found := re.fullmatch(pattern, text, re.IGNORECASE | re.ASCII):
                    return found
        self.expected(what)
        return None

    def word(self, pattern: str, what: str) -> str | None:
        found = self.match(pattern, what)
        return found[0] if found else None

    def choice(self, choices: Collection[str]) -> str | None:
        word = self.word("|".join(choices), f"one of {', '.join(choices)}")
        return word and next(choice for choice in choices if choice.lower() == word.lower())

    def boolean(self) -> bool | None:
        value = self.node.boolean if isinstance(self.node, Scalar) else None
        if value is None:
            self.expected("true or false")
        return value

    def integer(self, least: int, most: int) -> int | None:
        what = f"a whole number from {least} to {most}"
        found = self.match(r"([0-9]{1,9})(\.0+)?", what)
        if found and least <= int(found[1]) <= most:
            return int(found[1])
        if found:
            self.expected(what)
        return None


def dotted(path: Path) -> str:
    return ".".join(map(str, path))


def line_of(field: str, lines: Mapping[str, int]) -> int | None:
    """The field's line, or that of its nearest parent which is written."""
    while field and field not in lines:
        field = field.rpartition(".")[0]
    return lines.get(field)
