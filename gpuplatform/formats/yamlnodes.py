"""A YAML document as a tree that keeps each value as it was written, with its place in the text."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from gpuplatform.formats.spelling import as_keyword

_BOOLEANS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}


class Span(NamedTuple):
    """Offsets in the text."""

    start: int
    end: int


@dataclass(eq=False, kw_only=True)
class Node:
    line: int  # counted from 1
    start: int  # offsets in the text; of an alias, those of the value that it names
    end: int
    alias: Span | None = None  # where the `*name` itself stands

    @property
    def written_end(self) -> int:
        return self.alias.end if self.alias else self.end


@dataclass(eq=False, kw_only=True)
class Scalar(Node):
    text: str  # as written: 3.10, no and 0123 stay what they are
    style: str = ""  # empty for plain, else one of ' " | >

    @property
    def is_null(self) -> bool:
        return not self.style and self.text in ("", "~", "null", "Null", "NULL")

    @property
    def keyword(self) -> str:
        return self.text.strip() if self.style else as_keyword(self.text)

    @property
    def boolean(self) -> bool | None:
        return _BOOLEANS.get(self.keyword.lower())


@dataclass(eq=False, kw_only=True)
class Sequence(Node):
    items: list[Node] = field(default_factory=list)
    flow: bool = False  # written between [ ]


@dataclass(eq=False, kw_only=True)
class Mapping(Node):
    values: dict[str, Node] = field(default_factory=dict)  # with those merged in by `<<`
    keys: dict[str, Scalar] = field(default_factory=dict)
    written: list[tuple[Scalar, Node]] = field(default_factory=list)  # as in the text, `<<` and repeats too
    bare: list[Scalar] = field(default_factory=list)  # keys with no colon after them, as in {a, b:1}
    flow: bool = False  # written between { }


def is_empty(node: Node | None) -> bool:
    return node is None or (isinstance(node, Scalar) and node.is_null)


def plain(node: Node | None) -> Any:
    """Dicts, lists, text and None."""
    if isinstance(node, Mapping):
        return {name: plain(value) for name, value in node.values.items()}
    if isinstance(node, Sequence):
        return [plain(item) for item in node.items]
    return node.text if isinstance(node, Scalar) and not node.is_null else None
