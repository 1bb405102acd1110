"""Changes one field in a spec's text, and leaves every other key and every comment as it is."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

import yaml

from gpuplatform.core.problems import Problem, Refusal
from gpuplatform.formats import yamlfiles, yamlnodes
from gpuplatform.formats.yamlnodes import Mapping, Node, Scalar, plain
from jobs.spec import schema

Path = Sequence[str]
_TYPED = ("resources", "num_nodes", "setup_once")  # where 2 and true are a number and a boolean, not text
_KEY_ORDER = {(): list(schema.SPEC), ("resources",): list(schema.RESOURCES)}
_COMMENT = re.compile(r"(?<!\S)#.*")
_REST_OF_LINE = re.compile(r"[ \t]*(#.*)?$", re.MULTILINE)


def find(root: Node | None, path: Path) -> Node | None:
    for name in path:
        root = root.values.get(name) if isinstance(root, Mapping) else None
    return root


def set_field(text: str, path: Path, value: str) -> str:
    """An empty value leaves the key with none."""
    root = yamlfiles.load(text).root
    for written, meaning in _spellings(path, value):
        wanted = _with_value(plain(root) or {}, path, meaning)
        edited = _put(text, root, path, written)
        if _reads_as(edited, wanted):
            return edited
    raise not_editable(path)


def remove_field(text: str, path: Path) -> str:
    root = yamlfiles.load(text).root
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
    if _reads_as(edited, _with_value(plain(root), path[:-1], rest if rest or parent.flow else None)):
        return edited
    raise not_editable(path)


def rename_field(text: str, path: Path, name: str) -> str:
    root = yamlfiles.load(text).root
    parent = find(root, path[:-1])
    if not isinstance(parent, Mapping) or path[-1] not in parent.keys or name in parent.keys:
        raise not_editable(path)
    key = parent.keys[path[-1]]
    return text[: key.start] + _key(name) + text[key.end :]


def _put(text: str, root: Node | None, path: Path, written: str) -> str:
    if root is None:
        return (text.rstrip("\n") + "\n").lstrip("\n") + _pair(path, written, 0, flow=False) + "\n"
    parent, depth = root, 0
    for name in path[:-1]:
        child = find(parent, [name])
        if not isinstance(child, Mapping):
            break
        parent, depth = child, depth + 1
    if not isinstance(parent, Mapping):
        raise not_editable(path)
    old = next(((key, value) for key, value in parent.written if key.text == path[depth]), None)
    if old is None:
        return _insert(text, parent, path, depth, written)
    key, value = old
    end = _end(text, value)
    pair = _pair(path[depth:], written, _column(text, key.start), parent.flow)
    rest = _REST_OF_LINE.match(text, end)
    if rest and "\n" in pair:  # the line's comment stays on the key's line
        pair, end = pair.replace("\n", f"{rest[0]}\n", 1), rest.end()
    return text[: key.start] + _comment_lines(text, key, value) + pair + text[end:]


def _insert(text: str, parent: Mapping, path: Path, depth: int, written: str) -> str:
    """Where the schema's order puts it, so that a field which is cleared and filled again stays in place."""
    if not parent.written:
        return text[: parent.end - 1] + _pair(path[depth:], written, 0, flow=True) + text[parent.end - 1 :]
    order = _KEY_ORDER.get(tuple(path[:depth]), [])
    later = order[order.index(path[depth]) :] if path[depth] in order else []
    before = [value for key, value in parent.written if key.text not in later]
    first = parent.written[0][0].start
    column = _column(text, first)
    pair = _pair(path[depth:], written, column, parent.flow)
    gap = ", " if parent.flow else "\n" + " " * column
    if not before:
        return text[:first] + pair + gap + text[first:]
    end = _end(text, before[-1])
    rest = _REST_OF_LINE.match(text, end)
    if rest and not parent.flow:
        end = rest.end()
    return text[:end] + gap + pair + text[end:]


def _pair(path: Path, written: str, column: int, flow: bool) -> str:
    key, indent = _key(path[0]), "\n" + " " * (column + 2)
    if len(path) == 1:
        value = re.sub("\n(?=.)", indent, written)
        return f"{key}: {value}" if value or flow else f"{key}:"
    inner = _pair(path[1:], written, column + 2, flow)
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
    is_safe = re.fullmatch(r"[\w/~$][\w/~$.-]*", name) and _is_text_to_skypilot(name)
    return name if is_safe else json.dumps(name, ensure_ascii=False)


def _end(text: str, node: Node) -> int:
    """Without the blank lines that a block takes with it. A line that holds a tab is not one."""
    return node.alias.end if node.alias else len(text[: node.end].rstrip(" \r\n"))


def _column(text: str, offset: int) -> int:
    return offset - text.rfind("\n", 0, offset) - 1


def _comment_lines(text: str, key: Scalar, value: Node) -> str:
    """The comments inside a pair that is about to go, as lines to stand in its place."""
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
    elif isinstance(node, yamlnodes.Sequence):
        for item in node.items:
            yield from _scalars(item)
    elif isinstance(node, Mapping):
        for key, value in node.written:
            yield key
            yield from _scalars(value)


def _with_value(data: Any, path: Path, value: Any) -> Any:
    if not path:
        return value
    if not isinstance(data, dict | None):
        raise not_editable(path)
    return {**(data or {}), path[0]: _with_value((data or {}).get(path[0]), path[1:], value)}


def _reads_as(text: str, wanted: Any) -> bool:
    """Every edit is read back, so that a layout which we did not foresee is refused and not damaged."""
    try:
        root = yamlfiles.load(text).root
    except Refusal:
        return False
    return bool(_without_last_newlines(plain(root)) == _without_last_newlines(wanted))


def _without_last_newlines(data: Any) -> Any:
    """A block at the very end of a text gains its last newline when a line is put after it."""
    if isinstance(data, dict):
        return {name: _without_last_newlines(value) for name, value in data.items()}
    return data.removesuffix("\n") if isinstance(data, str) else data


def not_editable(path: Path) -> Refusal:
    field = ".".join(path)
    message = f"The form cannot change {field} without changing something else. Change it in the YAML."
    return Refusal(Problem("not_editable", message, field))
