"""Reads YAML from users into nodes, within limits of size and depth."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass, replace

import yaml

from gpuplatform.core.problems import Problem, Refusal
from gpuplatform.formats import yamlerrors
from gpuplatform.formats.yamlnodes import Mapping, Node, Scalar, Sequence, Span, is_empty

MAX_BYTES = 256 * 1024
MAX_KEY_LENGTH = 1024
BYTES_PER_NODE = 16  # so 256 KB may hold 16,384 keys and values, with aliases counted at their full size

_COLON = re.compile(r"\s*:")
_CORE_TAG = re.compile(r"!|tag:yaml\.org,2002:(str|int|float|bool|null|map|seq)")


@dataclass(frozen=True)
class Document:
    root: Node | None  # None: the text holds nothing but comments
    problems: list[Problem]  # those that leave the rest readable: duplicate keys, further documents


@dataclass(frozen=True)
class _Anchor:
    """An anchored value, and what each alias of it counts against the limits."""

    node: Node
    nodes: int
    characters: int
    height: int


def load(text: str, max_bytes: int = MAX_BYTES) -> Document:
    """Reads text that `textfiles` has normalised. Refuses bad syntax, and whatever is past a limit."""
    if len(text) > max_bytes or len(text.encode(errors="replace")) > max_bytes:
        raise too_large(max_bytes)
    if problem := yamlerrors.control_character(text):
        raise Refusal(problem)
    try:
        return _Reader(text, max_bytes).document()
    except yaml.MarkedYAMLError as error:
        raise Refusal(yamlerrors.explain(error, text)) from None


def too_large(max_bytes: int = MAX_BYTES) -> Refusal:
    message = f"The text is over the limit of {max_bytes // 1024} KB. Make it shorter."
    return Refusal(Problem("too_large", message, line=1))


class _Reader:
    """Builds nodes from the parser's events, and so stops at a limit before the rest is parsed."""

    def __init__(self, text: str, max_bytes: int) -> None:
        self.events: Iterator[yaml.Event] = yaml.parse(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader))
        self.line_starts = [0, *(match.end() for match in re.finditer("\n(?=.)", text, re.DOTALL))]
        self.text, self.max_bytes = text, max_bytes
        self.nodes = self.characters = self.deepest = 0
        self.anchors: dict[str | None, _Anchor] = {}
        self.problems: list[Problem] = []

    def line_of(self, event: yaml.Event) -> int:
        return bisect_right(self.line_starts, _span(event).start)

    def document(self) -> Document:
        root = None
        for event in self.events:
            if not isinstance(event, yaml.DocumentStartEvent):
                continue
            node = self.node(next(self.events), "", 0)
            if is_empty(node):
                continue
            if root is not None:
                message = "Several documents in one file are not run. Keep one, and remove the '---'."
                self.problems.append(Problem("several_documents", message, line=self.line_of(event)))
                break
            root = node
        return Document(root, self.problems)

    def node(self, event: yaml.Event, path: str, depth: int) -> Node:
        if isinstance(event, yaml.AliasEvent):
            return self.alias(event, path, depth)
        assert isinstance(event, yaml.ScalarEvent | yaml.CollectionStartEvent)
        if event.tag and not _CORE_TAG.fullmatch(event.tag):
            message = f"YAML tags such as {event.tag[:60]} are not read. If it is text, quote it."
            raise _syntax(message, path, self.line_of(event))
        nodes, characters, deepest = self.nodes, self.characters, self.deepest
        self.deepest = depth
        if isinstance(event, yaml.ScalarEvent):
            node = self.scalar(event, path, depth)
        else:
            node = self.collection(event, path, depth + 1)
        if event.anchor:
            self.anchors[event.anchor] = _Anchor(
                node, self.nodes - nodes, self.characters - characters, height=self.deepest - depth
            )
        self.deepest = max(self.deepest, deepest)
        return node

    def alias(self, event: yaml.AliasEvent, path: str, depth: int) -> Node:
        line = self.line_of(event)
        anchor = self.anchors.get(event.anchor)
        if anchor is None:
            message = f"*{event.anchor} names no finished anchor above it. If it is text, quote it."
            raise _syntax(message, path, line)
        self.count(anchor.nodes, anchor.characters, depth + anchor.height, line)
        return replace(anchor.node, line=line, alias=_span(event))

    def scalar(self, event: yaml.ScalarEvent, path: str, depth: int) -> Node:
        line, span = self.line_of(event), _span(event)
        if "\0" in event.value:
            raise _syntax("A value cannot hold NUL. Delete it.", path, line)
        if not event.style and yamlerrors.has_special_space_as_layout(event.value):
            raise Refusal(yamlerrors.special_space(line))
        self.count(1, len(event.value), depth, line)
        return Scalar(line=line, start=span.start, end=span.end, text=event.value, style=event.style or "")

    def collection(self, opening: yaml.CollectionStartEvent, path: str, depth: int) -> Node:
        line, span = self.line_of(opening), _span(opening)
        self.count(1, 0, depth, line)
        kind = Sequence if isinstance(opening, yaml.SequenceStartEvent) else Mapping
        node = kind(line=line, start=span.start, end=span.end, flow=bool(opening.flow_style))
        for event in self.events:
            if isinstance(event, yaml.CollectionEndEvent):
                break
            child = self.node(event, path, depth)
            if isinstance(node, Sequence):
                node.items.append(child)
                node.end = child.written_end
            else:
                self.pair(node, child, path, depth)
        if node.flow:
            node.end = _span(event).end
        if isinstance(node, Mapping):
            _merge(node, path)
        return node

    def pair(self, node: Mapping, key: Node, path: str, depth: int) -> None:
        """Reads the value that follows the key."""
        if not isinstance(key, Scalar) or len(key.text) > MAX_KEY_LENGTH:
            message = "A key must be short text. Fill in any {{ placeholder }}, or put it in quotes."
            raise _syntax(message, path, key.line)
        dotted = f"{path}.{key.text}".lstrip(".")
        value = self.node(next(self.events), dotted, depth)
        node.end = value.written_end
        node.written.append((key, value))
        if node.flow and not _COLON.match(self.text, key.written_end):
            node.bare.append(key)
        if key.text in node.keys:
            message = f"'{dotted}' is written twice; it is also on line {node.keys[key.text].line}. Keep one."
            self.problems.append(Problem("duplicate_key", message, dotted, key.line))
        elif key.text != "<<":
            node.keys[key.text], node.values[key.text] = key, value

    def count(self, nodes: int, characters: int, depth: int, line: int) -> None:
        self.nodes += nodes
        self.characters += characters
        self.deepest = max(self.deepest, depth)
        if depth > yamlerrors.MAX_DEPTH:
            raise Refusal(yamlerrors.too_deep(line))
        max_nodes = self.max_bytes // BYTES_PER_NODE
        if self.nodes > max_nodes or self.characters > self.max_bytes:
            message = (
                f"With its aliases written out, the text is over the limit of {self.max_bytes // 1024} KB "
                f"or {max_nodes:,} keys and values. Make it shorter."
            )
            raise Refusal(Problem("too_large", message, line=line))


def _merge(node: Mapping, path: str) -> None:
    """Adds what `<<` brings in. A key that is written out wins."""
    for merged in (value for key, value in node.written if key.text == "<<"):
        sources = merged.items if isinstance(merged, Sequence) else [merged]
        for source in sources:
            if not isinstance(source, Mapping):
                message = "'<<' takes a mapping, or a list of them, such as <<: *defaults."
                raise _syntax(message, path, source.line)
            for name, key in source.keys.items():
                node.keys.setdefault(name, key)
                node.values.setdefault(name, source.values[name])


def _syntax(message: str, path: str, line: int) -> Refusal:
    return Refusal(Problem("syntax", message, path or None, line))


def _span(event: yaml.Event) -> Span:
    assert event.start_mark is not None
    assert event.end_mark is not None
    return Span(event.start_mark.index, event.end_mark.index)
