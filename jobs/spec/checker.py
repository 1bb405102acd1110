"""Reads values out of YAML nodes, and collects every problem on the way."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from decimal import Decimal

from gpuplatform.core.problems import Problem
from gpuplatform.formats import yamlfiles
from gpuplatform.formats.yamlfiles import Node, Scalar, is_empty, nearest
from jobs.spec import schema

NUMBER = r"[0-9]{1,9}(?:\.[0-9]{1,4})?|\.[0-9]{1,4}"
_MAX_HINTED = 100  # finding the nearest key is slow, and nobody reads further


@dataclass(frozen=True)
class SpecValue:
    """One value of the spec. A method that finds it wrong reports that, and returns nothing."""

    node: Node
    field: str
    line: int
    problems: list[Problem]  # shared by all entries of a spec
    lines: dict[str, int]  # likewise

    def report(self, code: str, message: str) -> None:
        self.problems.append(Problem(code, message, self.field or None, self.line))

    def expected(self, what: str) -> None:
        found = f", not {shown(self.node.text)}" if isinstance(self.node, Scalar) and self.node.text else ""
        self.report("invalid", f"{self.field} must be {what}{found}.")

    def child(self, name: str, node: Node, line: int) -> "SpecValue":
        field = f"{self.field}.{name}" if self.field else name
        self.lines[field] = line
        return SpecValue(node, field, line, self.problems, self.lines)

    @property
    def is_mapping(self) -> bool:
        return isinstance(self.node, yamlfiles.Mapping)

    def entries(self, example: str) -> dict[str, "SpecValue"]:
        """A mapping whose keys are the user's own."""
        if isinstance(node := self.node, yamlfiles.Mapping):
            return {name: self.child(name, node.values[name], key.line) for name, key in node.keys.items()}
        if not is_empty(node):
            self.report("invalid", f"{self.field} must hold indented lines such as '{example}'.")
        return {}

    def known(self, keys: Mapping[str, schema.Key]) -> dict[str, "SpecValue"]:
        """A mapping of the schema. A key with no value is left out, as if it were not written."""
        entries = self.entries(f"{next(iter(keys))}: ...")
        for name, entry in entries.items():
            if name not in keys:
                entry.refuse_key(name, keys)
        return {name: entry for name, entry in entries.items() if name in keys and not is_empty(entry.node)}

    def refuse_key(self, name: str, keys: Collection[str]) -> None:
        if name in schema.NOT_RUN:
            self.report("not_run", f"'{name}' is not run here: {schema.NOT_RUN[name]}.")
        elif name in schema.NOT_ALLOWED:
            self.report("not_allowed", f"'{name}' is not allowed: {schema.NOT_ALLOWED[name]}.")
        elif name.startswith("_"):
            self.report("not_allowed", f"{shown(name)} is not allowed: it is SkyPilot's own. Remove it.")
        else:
            hint = _hint(name, keys) if len(self.problems) < _MAX_HINTED else "Remove it."
            self.report("unknown_key", f"Unknown key {shown(self.field)}. {hint}")

    def items(self) -> list["SpecValue"]:
        """A list's items; a single value counts as a list of one."""
        if isinstance(self.node, yamlfiles.Sequence):
            return [self.child(str(index), item, item.line) for index, item in enumerate(self.node.items)]
        return [self]

    def text(self) -> str | None:
        if isinstance(self.node, Scalar):
            return self.node.text
        self.report("invalid", f"{self.field} must be text. Put it in quotes, or in a block after '|'.")
        return None

    def match(self, pattern: str, what: str) -> re.Match[str] | None:
        for text in (self.node.text.strip(), self.node.keyword) if isinstance(self.node, Scalar) else ():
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

    def positive(self, pattern: str, what: str) -> tuple[Decimal, str] | None:
        """The pattern's first group as a number above zero, and its unit in lower case."""
        found = self.match(pattern, what)
        if found and Decimal(found[1]):
            return Decimal(found[1]), (found.groupdict().get("unit") or "").lower()
        if found:
            self.expected(what)
        return None


def shown(text: str) -> str:
    """The user's text inside a message: quoted, short and on one line."""
    return repr(text if len(text) <= 80 else f"{text[:77]}...")


def _hint(name: str, keys: Collection[str]) -> str:
    if name in schema.RESOURCES and "run" in keys:
        return "Indent it under resources."
    if name in schema.RESOURCES and "accelerators" in keys:
        return "It holds for the whole job: put it directly under resources."
    if name in schema.SPEC and "accelerators" in keys:
        return "It belongs at the top level: remove its indentation."
    if match := nearest(name, keys):
        return f"Did you mean '{match}'? Rename or remove it."
    return f"Remove it, or use one of: {', '.join(keys)}."
