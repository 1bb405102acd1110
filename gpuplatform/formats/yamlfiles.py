"""YAML from users: bounded, with every value as it was written and with its place in the text."""

import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from itertools import chain, zip_longest
from typing import Any

import yaml

from gpuplatform.core.problems import Problem, Refusal
from gpuplatform.formats.yamllayout import ODD_SPACE, ODD_SPACE_AFTER_KEY, has_odd_layout, mendings

MAX_BYTES = 256 * 1024
MAX_DEPTH = 20
MAX_KEY_LENGTH = 1024
BYTES_PER_NODE = 16  # so 256 KB may hold 16,384 keys and values, with aliases counted at their full size

_BOOLEANS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_CONTROL = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff\ufeff\ufffe\uffff]")
_FULL_WIDTH = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)}  # NFKC would also make 102 of 10²
_CURLY_QUOTES = "\u201c\u201d\u201e\u2018\u2019"
_COLON = re.compile(r"\s*:")
_CORE_TAG = re.compile(r"!|tag:yaml\.org,2002:(str|int|float|bool|null|map|seq)")
_QUOTE_IT = "Put the value in quotes, or write it as a block after '|'."
_ALIGN_IT = "Line it up with the keys beside it, and check the quotes and brackets above."
_PLAIN_SPACES = "This line holds a non-breaking or other special space. Use plain spaces."
_NO_TABS = "This line is indented with a tab, and it is not clear how far. Use spaces."
_SYNTAX_HINTS = {
    "mapping values are not allowed": (
        "A ': ' stands where no key can. Check the indentation and that the line above has its colon; "
        "a value that holds ': ' needs quotes."
    ),
    "could not find expected ':'": "This line has no key. Write 'key: value', with a space after the colon.",
    "did not find expected key": f"This line does not fit the lines above. {_ALIGN_IT}",
    "did not find expected '-'": f"This line does not fit the list above. {_ALIGN_IT}",
    "did not find expected <document start>": f"This line does not fit the lines above. {_ALIGN_IT}",
    "did not find expected ',' or ']'": "A '[' is not closed, or a comma is missing.",
    "did not find expected ',' or '}'": "A '{' is not closed, or a comma is missing.",
    "found unexpected end of stream": "A quote is not closed. Add the closing quote.",
    "found unknown escape": "A backslash in double quotes starts an escape. Use single quotes.",
    "found character that cannot start": f"A value cannot start with this character. {_QUOTE_IT}",
}


@dataclass(eq=False, kw_only=True)
class Node:
    line: int  # counted from 1
    start: int  # offsets in the text; of an alias, those of the value that it names
    end: int
    alias: tuple[int, int] | None = None  # where the `*name` itself stands
    anchored: bool = False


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
    flow: bool = False


@dataclass(eq=False, kw_only=True)
class Mapping(Node):
    values: dict[str, Node] = field(default_factory=dict)  # with those merged in by `<<`
    keys: dict[str, Scalar] = field(default_factory=dict)
    written: list[tuple[Scalar, Node]] = field(default_factory=list)  # as in the text, `<<` and repeats too
    bare: list[Scalar] = field(default_factory=list)  # keys with no colon after them, as in {a, b:1}
    flow: bool = False


@dataclass(frozen=True)
class Document:
    root: Node | None  # None: the text holds nothing but comments
    problems: list[Problem]  # those that leave the rest readable: duplicate keys, further documents
    text: str  # with its layout mended; the nodes' offsets are in this


def is_empty(node: Node | None) -> bool:
    return node is None or (isinstance(node, Scalar) and node.is_null)


def plain(node: Node | None) -> Any:
    """Dicts, lists, text and None."""
    if isinstance(node, Mapping):
        return {name: plain(value) for name, value in node.values.items()}
    if isinstance(node, Sequence):
        return [plain(item) for item in node.items]
    return node.text if isinstance(node, Scalar) and not node.is_null else None


def as_keyword(text: str) -> str:
    """A fixed word or a number, without what typing adds: full-width letters, curly quotes, a full stop."""
    return text.translate(_FULL_WIDTH).strip().removesuffix(".").strip(_CURLY_QUOTES)


def nearest(word: str, known: Iterable[str]) -> str | None:
    """The known word that a misspelt one most likely means."""
    by_lower = {name.lower(): name for name in known}
    matches = get_close_matches(word[:100].lower().replace("-", "_"), by_lower, n=1)
    return by_lower[matches[0]] if matches else None


def load(text: str, max_bytes: int = MAX_BYTES) -> Document:
    """Reads text that `textfiles` has normalised. Refuses bad syntax, and whatever is past a limit.

    The layout is mended only if the text cannot be read as it is.
    """
    if len(text) > max_bytes or len(text.encode(errors="replace")) > max_bytes:
        raise too_large(max_bytes)
    try:
        return _read(text, max_bytes)
    except Refusal as refusal:
        too_slow = text.count("\n") > max_bytes // BYTES_PER_NODE
        if refusal.problems[0].code != "syntax" or too_slow or (mended := mendings(text)) == [text]:
            raise
    return _only_reading(mended, max_bytes)


def too_large(max_bytes: int = MAX_BYTES) -> Refusal:
    message = f"The text is over the limit of {max_bytes // 1024} KB. Make it shorter."
    return Refusal(Problem("too_large", message, line=1))


def _only_reading(texts: list[str], max_bytes: int) -> Document:
    """The texts differ in how wide a tab is. All of them that are YAML must say the same."""
    documents, problems = [], []
    for text in texts:
        try:
            documents.append(_read(text, max_bytes))
        except Refusal as refusal:
            problems += refusal.problems
    if not documents:
        # The width that gets furthest is the likeliest.
        raise Refusal(max(problems, key=lambda problem: problem.line or 0))
    first, *others = documents
    for other in others:
        if plain(other.root) != plain(first.root):
            raise Refusal(Problem("syntax", _NO_TABS, line=_first_difference(first.root, other.root)))
    return first


def _first_difference(one: Node | None, other: Node | None) -> int:
    pairs = zip_longest(_outline(one), _outline(other))
    return next((min(row[0] for row in pair if row) for pair in pairs if pair[0] != pair[1]), 1)


def _outline(node: Node | None, depth: int = 0) -> Iterator[tuple[int, int, str]]:
    if isinstance(node, Mapping):
        for child in chain.from_iterable(node.written):
            yield from _outline(child, depth + 1)
    elif isinstance(node, Sequence):
        for child in node.items:
            yield from _outline(child, depth + 1)
    elif isinstance(node, Scalar) and node.text:
        yield node.line, depth, node.text


def _read(text: str, max_bytes: int) -> Document:
    reader = _Reader(text, max_bytes)
    if control := _CONTROL.search(text):
        message = f"This line holds the invisible character U+{ord(control[0]):04X}. Delete it."
        raise Refusal(Problem("syntax", message, line=reader.line_at(control.start())))
    try:
        return reader.document()
    except yaml.MarkedYAMLError as error:
        raise Refusal(_explain(error, text)) from None


class _Reader:
    """Builds nodes from the parser's events, and so stops at a limit before the rest is parsed."""

    def __init__(self, text: str, max_bytes: int) -> None:
        self.events: Iterator[yaml.Event] = yaml.parse(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader))
        self.line_starts = [0, *(match.end() for match in re.finditer("\n(?=.)", text, re.DOTALL))]
        self.text, self.max_bytes = text, max_bytes
        self.nodes = self.characters = self.deepest = 0
        self.anchors: dict[str, tuple[Node, int, int, int]] = {}  # with its nodes, characters and height
        self.problems: list[Problem] = []

    def line_at(self, offset: int) -> int:
        return bisect_right(self.line_starts, offset)

    def document(self) -> Document:
        root = None
        for event in self.events:
            if isinstance(event, yaml.DocumentStartEvent):
                node = self.node(next(self.events), "", 0)
                if root is None and not is_empty(node):
                    root = node
                elif not is_empty(node):
                    message = "Several documents in one file are not run. Keep one, and remove the '---'."
                    self.problems.append(
                        Problem("several_documents", message, line=self.line_at(_span(event)[0]))
                    )
                    break
        return Document(root, self.problems, self.text)

    def node(self, event: yaml.Event, path: str, depth: int) -> Node:
        start, end = _span(event)
        line = self.line_at(start)
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self.anchors:
                message = f"*{event.anchor} names no finished anchor above it. If it is text, quote it."
                raise Refusal(Problem("syntax", message, path or None, line))
            target, nodes, characters, height = self.anchors[event.anchor]
            self.count(nodes, characters, depth + height, line)
            return replace(target, line=line, alias=(start, end))
        assert isinstance(event, yaml.ScalarEvent | yaml.CollectionStartEvent)
        if event.tag and not _CORE_TAG.fullmatch(event.tag):
            message = f"YAML tags such as {event.tag[:60]} are not read. If it is text, quote it."
            raise Refusal(Problem("syntax", message, path or None, line))
        nodes, characters, deepest = self.nodes, self.characters, self.deepest
        self.deepest = depth
        node: Node
        if isinstance(event, yaml.ScalarEvent):
            if "\0" in event.value:
                raise Refusal(Problem("syntax", "A value cannot hold NUL. Delete it.", path or None, line))
            if not event.style and has_odd_layout(event.value):
                raise Refusal(Problem("syntax", _PLAIN_SPACES, path or None, line))
            self.count(1, len(event.value), depth, line)
            node = Scalar(line=line, start=start, end=end, text=event.value, style=event.style or "")
        else:
            self.count(1, 0, depth + 1, line)
            kind = Sequence if isinstance(event, yaml.SequenceStartEvent) else Mapping
            node = kind(line=line, start=start, end=end, flow=bool(event.flow_style))
            self.fill(node, path, depth + 1)
        if event.anchor:
            node.anchored = True
            size = (self.nodes - nodes, self.characters - characters, self.deepest - depth)
            self.anchors[event.anchor] = (node, *size)
        self.deepest = max(self.deepest, deepest)
        return node

    def fill(self, node: Sequence | Mapping, path: str, depth: int) -> None:
        while not isinstance(event := next(self.events), yaml.CollectionEndEvent):
            child = self.node(event, path, depth)
            if isinstance(node, Sequence):
                node.items.append(child)
            elif isinstance(child, Scalar) and len(child.text) <= MAX_KEY_LENGTH:
                key, child = child, self.node(next(self.events), f"{path}.{child.text}".lstrip("."), depth)
                self.put(node, key, child, path)
            else:
                message = "A key must be short text. Fill in any {{ placeholder }}, or put it in quotes."
                raise Refusal(Problem("syntax", message, path or None, child.line))
            node.end = child.alias[1] if child.alias else child.end
        if node.flow:
            node.end = _span(event)[1]
        if isinstance(node, Mapping):
            self.merge(node, path)

    def put(self, node: Mapping, key: Scalar, value: Node, path: str) -> None:
        node.written.append((key, value))
        if node.flow and not _COLON.match(self.text, key.alias[1] if key.alias else key.end):
            node.bare.append(key)
        dotted = f"{path}.{key.text}".lstrip(".")
        if key.text in node.keys:
            message = f"'{dotted}' is written twice; it is also on line {node.keys[key.text].line}. Keep one."
            self.problems.append(Problem("duplicate_key", message, dotted, key.line))
        elif key.text != "<<":
            node.keys[key.text], node.values[key.text] = key, value

    def merge(self, node: Mapping, path: str) -> None:
        for value in (value for key, value in node.written if key.text == "<<"):
            for source in value.items if isinstance(value, Sequence) else [value]:
                if not isinstance(source, Mapping):
                    message = "'<<' takes a mapping, or a list of them, such as <<: *defaults."
                    raise Refusal(Problem("syntax", message, path or None, source.line))
                for name, key in source.keys.items():
                    node.keys.setdefault(name, key)
                    node.values.setdefault(name, source.values[name])

    def count(self, nodes: int, characters: int, depth: int, line: int) -> None:
        self.nodes += nodes
        self.characters += characters
        self.deepest = max(self.deepest, depth)
        if depth > MAX_DEPTH:
            raise Refusal(_too_deep(line))
        max_nodes = self.max_bytes // BYTES_PER_NODE
        if self.nodes > max_nodes or self.characters > self.max_bytes:
            message = (
                f"With its aliases written out, the text is over the limit of {self.max_bytes // 1024} KB "
                f"or {max_nodes:,} keys and values. Make it shorter."
            )
            raise Refusal(Problem("too_large", message, line=line))


def _too_deep(line: int) -> Problem:
    return Problem("too_deep", f"Nested past {MAX_DEPTH} levels. Flatten it.", line=line)


def _span(event: yaml.Event) -> tuple[int, int]:
    assert event.start_mark is not None
    assert event.end_mark is not None
    return event.start_mark.index, event.end_mark.index


def _explain(error: yaml.MarkedYAMLError, text: str) -> Problem:
    found = error.problem or ""
    # For something left open, the place to look is where it began.
    left_open = any(part in found for part in ("expected ':'", "expected ','", "end of stream"))
    mark = error.context_mark if left_open and error.context_mark else error.problem_mark
    lines = text.removesuffix("\n").split("\n")
    number = min(mark.line + 1 if mark else 1, len(lines))
    if "nesting depth" in found:  # libyaml looks ahead, and may reach its own limit first
        return _too_deep(number)
    # These two can make the parser stumble lines later.
    for earlier, line in enumerate(lines[:number], 1):
        if line.startswith("```"):
            return Problem(
                "syntax", "Not valid YAML. Delete the ``` lines and any other Markdown.", line=earlier
            )
        if ODD_SPACE_AFTER_KEY.match(line):
            number = earlier
            break
    if re.match(" *\t", lines[number - 1]):
        hint = _NO_TABS
    elif ODD_SPACE.search(lines[number - 1]):
        hint = _PLAIN_SPACES
    else:
        hints = (hint for start, hint in _SYNTAX_HINTS.items() if found.startswith(start))
        hint = next(hints, f"{found.capitalize()}. {_QUOTE_IT}")
    return Problem("syntax", f"Not valid YAML. {hint}", line=number)
