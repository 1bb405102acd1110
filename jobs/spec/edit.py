"""Changes one field in a spec's text, and leaves every other key and every comment as it is."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

import yaml

from gpuplatform.core.problems import Problem, Refusal
from gpuplatform.formats import yamlfiles
from gpuplatform.formats.yamlfiles import Mapping, Node, Scalar, plain
from jobs.spec import schema

Path = Sequence[str]
_TYPED = ("resources", "num_nodes", "setup_once")  # where 2 and true are a number and a boolean, not text
_COMMENT = re.compile(r"(?<!\S)#.*")
_REST_OF_LINE = re.compile(r"[ \t]*(#.*)?$", re.MULTILINE)


def find(root: Node | None, path: Path) -> Node | None:
    for name in path:
        root = root.values.get(name) if isinstance(root, Mapping) else None
    return root


def set_field(text: str, path: Path, value: str) -> str:
    """An empty value leaves the key with none."""
    text, root = _load(text)
    for written, meaning in _spellings(path, value):
        wanted = _with(plain(root) or {}, path, meaning)
        if _means(edited := _put(text, root, path, written), wanted):
            return edited
    raise _cannot(path)


def remove_field(text: str, path: Path) -> str:
    text, root = _load(text)
    parent = find(root, path[:-1])
    if not isinstance(parent, Mapping) or path[-1] not in parent.keys:
        return text
    key, value = parent.keys[path[-1]], parent.values[path[-1]]
    start, end = key.start, _end(text, value)
    kept = _comment_lines(text, key, value)
    if parent.flow:
        edited = text[:start] + kept + re.sub(r"^[ \t]*,[ \t]*", "", text[end:])
    else:
        after = text[end:].lstrip(" \t")
        edited = text[:start] + kept
        edited = edited + after if after.startswith("#") else edited.rstrip(" ") + after.removeprefix("\n")
    rest = {name: plain(node) for name, node in parent.values.items() if name != path[-1]}
    if _means(edited, _with(plain(root), path[:-1], rest if rest or parent.flow else None)):
        return edited
    raise _cannot(path)


def rename_field(text: str, path: Path, name: str) -> str:
    text, root = _load(text)
    parent = find(root, path[:-1])
    if not isinstance(parent, Mapping) or path[-1] not in parent.keys or name in parent.keys:
        raise _cannot(path)
    key = parent.keys[path[-1]]
    return text[: key.start] + _key(name) + text[key.end :]


def _load(text: str) -> tuple[str, Node | None]:
    document = yamlfiles.load(text)
    return document.text, document.root


def _put(text: str, root: Node | None, path: Path, written: str) -> str:
    if root is None:
        return (text.rstrip("\n") + "\n").lstrip("\n") + _entry(path, written, 0, flow=False) + "\n"
    parent, depth = root, 0
    while depth < len(path) - 1 and isinstance(child := find(parent, path[depth : depth + 1]), Mapping):
        parent, depth = child, depth + 1
    if not isinstance(parent, Mapping):
        raise _cannot(path)
    old = next(((key, value) for key, value in parent.written if key.text == path[depth]), None)
    if old is None:
        return _insert(text, parent, path, depth, written)
    key, value = old
    end = _end(text, value)
    entry = _entry(path[depth:], written, _column(text, key.start), parent.flow)
    if "\n" in entry and (rest := _REST_OF_LINE.match(text, end)):
        entry, end = entry.replace("\n", f"{rest[0]}\n", 1), rest.end()
    return text[: key.start] + _comment_lines(text, key, value) + entry + text[end:]


def _insert(text: str, parent: Mapping, path: Path, depth: int, written: str) -> str:
    """Where the schema's order puts it, so that a field which is cleared and filled again stays in place."""
    if not parent.written:
        return text[: parent.end - 1] + _entry(path[depth:], written, 0, flow=True) + text[parent.end - 1 :]
    order = list({(): schema.SPEC, ("resources",): schema.RESOURCES}.get(tuple(path[:depth]), {}))
    later = order[order.index(path[depth]) :] if path[depth] in order else []
    before = [value for key, value in parent.written if key.text not in later]
    first = parent.written[0][0].start
    column = _column(text, first)
    entry = _entry(path[depth:], written, column, parent.flow)
    gap = ", " if parent.flow else "\n" + " " * column
    if not before:
        return text[:first] + entry + gap + text[first:]
    end = _end(text, before[-1])
    if not parent.flow and (rest := _REST_OF_LINE.match(text, end)):
        end = rest.end()
    return text[:end] + gap + entry + text[end:]


def _entry(path: Path, written: str, column: int, flow: bool) -> str:
    key, indent = _key(path[0]), "\n" + " " * (column + 2)
    if len(path) == 1:
        value = re.sub("\n(?=.)", indent, written)
        return f"{key}: {value}" if value or flow else f"{key}:"
    inner = _entry(path[1:], written, column + 2, flow)
    return f"{key}: {{{inner}}}" if flow else f"{key}:{indent}{inner}"


def _spellings(path: Path, value: str) -> Iterator[tuple[str, Any]]:
    """Ways to write the value, the plainest first, each with what it must be read back as."""
    if not value:
        yield "", None
        return
    typed = path[0] in _TYPED and "labels" not in path
    if typed and value.startswith(("{", "[")):
        with suppress(Refusal):
            yield value, plain(yamlfiles.load(value).root)
    if "\n" in value:
        block = value.rstrip("\n")
        yield f"|\n{block}", f"{block}\n"
        yield f"|2\n{block}", f"{block}\n"
    elif typed or _is_text_to_skypilot(value):
        yield value, value
    yield json.dumps(value, ensure_ascii=False), value


def _is_text_to_skypilot(value: str) -> bool:
    """So that the file means the same to `sky launch`, which reads no and 3.10 as a boolean and a number."""
    return str(yaml.resolver.Resolver().resolve(yaml.ScalarNode, value, (True, False))).endswith(":str")


def _key(name: str) -> str:
    plain = re.fullmatch(r"[\w/~$][\w/~$.-]*", name) and _is_text_to_skypilot(name)
    return name if plain else json.dumps(name, ensure_ascii=False)


def _end(text: str, node: Node) -> int:
    """Without the blank lines that a block takes with it."""
    return node.alias[1] if node.alias else len(text[: node.end].rstrip())


def _column(text: str, offset: int) -> int:
    return offset - text.rfind("\n", 0, offset) - 1


def _comment_lines(text: str, key: Scalar, value: Node) -> str:
    """The comments inside an entry that is about to go, as lines to stand in its place."""
    comments, done = [], key.end
    for scalar in _scalars(value):
        header = text[scalar.start : scalar.end].partition("\n")[0] if scalar.style in ("|", ">") else ""
        comments += _COMMENT.findall(text[done : scalar.start] + header)
        done = scalar.end
    comments += _COMMENT.findall(text[done : _end(text, value)])
    return "".join(f"{comment}\n{' ' * _column(text, key.start)}" for comment in comments)


def _scalars(node: Node) -> Iterator[Scalar]:
    if node.alias:
        return
    if isinstance(node, Scalar):
        yield node
    elif isinstance(node, yamlfiles.Sequence):
        for item in node.items:
            yield from _scalars(item)
    elif isinstance(node, Mapping):
        for key, value in node.written:
            yield key
            yield from _scalars(value)


def _with(data: Any, path: Path, value: Any) -> Any:
    if not path:
        return value
    if not isinstance(data, dict | None):
        raise _cannot(path)
    return {**(data or {}), path[0]: _with((data or {}).get(path[0]), path[1:], value)}


def _means(text: str, wanted: Any) -> bool:
    """Every edit is read back, so that a layout which we did not foresee is refused and not damaged."""
    try:
        mended, root = _load(text)
    except Refusal:
        return False
    return mended == text and bool(_loosely(plain(root)) == _loosely(wanted))


def _loosely(data: Any) -> Any:
    """A block at the very end of a text gains its last newline when a line is put after it."""
    if isinstance(data, dict):
        return {name: _loosely(value) for name, value in data.items()}
    return data.removesuffix("\n") if isinstance(data, str) else data


def _cannot(path: Path) -> Refusal:
    field = ".".join(path)
    message = f"The form cannot change {field} without changing something else. Change it in the YAML."
    return Refusal(Problem("not_editable", message, field))
