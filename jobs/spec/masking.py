"""The one masking of a job's secrets: for its log, and for every sentence that is stored or shown."""

import json
import re
from base64 import b64encode
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from urllib.parse import quote, quote_plus

from gpuplatform.core.problems import Refusal
from gpuplatform.formats import textfiles, yamlfiles, yamlnodes
from gpuplatform.formats.yamlnodes import Node, Scalar
from jobs.spec.model import Spec
from jobs.spec.secrets import SHORTEST_PART, looks_secret, passwords_in, secrets_within

HIDDEN = "<hidden>"
_SHORTEST_START = 8
CANNOT_MASK = "[hidden: the job's secrets could not be read, so they cannot be masked]\n"


class Masker:
    """Called with a text, it returns that text without the secrets. Masking twice changes nothing more."""

    def __init__(self, secrets: Iterable[str]) -> None:
        self.secrets = set(secrets)
        self.needles = {needle for secret in self.secrets for needle in _needles(secret) if needle}

    def __call__(self, text: str) -> str:
        spans = [span for needle in self.needles for span in _spans(needle, text)]
        if not spans:
            return text
        spans += [found.span() for found in re.finditer(HIDDEN, text)]
        return replace_spans(text, dict.fromkeys(spans, HIDDEN))


class _HideAll(Masker):
    def __call__(self, text: str) -> str:
        return CANNOT_MASK if text else ""


def masker_for(*specs: Spec) -> Masker:
    secrets: set[str] = set()
    for spec in specs:
        secrets.update(spec.secrets.values())
        secrets.update(value for name, value in spec.envs.items() if looks_secret(name, value))
        secrets |= secrets_within(f"{spec.setup}\n{spec.run}")
    return Masker(secrets)


def masker_for_text(spec_text: str, stored_values: Iterable[str] = ()) -> Masker:
    """For a stored spec. `stored_values` may be a query: it runs only if the spec takes a stored secret."""
    mask, names = _read_stored_spec(spec_text)
    return Masker([*mask.secrets, *stored_values]) if names else mask


def stored_names(spec_text: str) -> frozenset[str]:
    """The variables of a stored spec that have no value."""
    return _read_stored_spec(spec_text)[1]


@lru_cache(maxsize=32)
def _read_stored_spec(spec_text: str) -> tuple[Masker, frozenset[str]]:
    """It needs only YAML, as a later release's checks may refuse an earlier one's spec."""
    if not spec_text:
        return Masker([]), frozenset()
    root = readable_root(textfiles.normalise(spec_text))
    if root is None:
        return _HideAll([]), frozenset()
    variables = (each for _, node in variable_blocks(root) for each in variables_in(node))
    names = frozenset(name for name, value in variables if name and value.is_null)
    return Masker(secret_variables(root) | secrets_within(spec_text)), names


def readable_root(text: str) -> Node | None:
    """None unless all of the text is understood, as a secret may stand in the rest."""
    try:
        document = yamlfiles.load(text)
    except Refusal:
        return None
    return document.root if isinstance(document.root, yamlnodes.Mapping) and not document.problems else None


def secret_variables(root: Node) -> set[str]:
    return {
        value.text
        for block, node in variable_blocks(root)
        for name, value in variables_in(node)
        if not value.is_null and (block.text == "secrets" or looks_secret(name, value.text))
    }


def variable_blocks(node: Node) -> Iterator[tuple[Scalar, Node]]:
    """`envs`, `secrets` and `matrix` at any depth, so that one which a merge brings in is found too."""
    if isinstance(node, yamlnodes.Sequence):
        for item in node.items:
            yield from variable_blocks(item)
    elif isinstance(node, yamlnodes.Mapping):
        for key, value in node.written:
            if key.text in ("envs", "secrets", "matrix"):
                yield key, value
            else:
                yield from variable_blocks(value)


def variables_in(node: Node, name: str = "") -> Iterator[tuple[str, Scalar]]:
    if isinstance(node, Scalar):
        yield name, node
    elif isinstance(node, yamlnodes.Sequence):
        for item in node.items:
            yield from variables_in(item, name)
    elif isinstance(node, yamlnodes.Mapping):
        for key, value in node.written:
            yield from variables_in(value, key.text)


def replace_spans(text: str, replacements: Mapping[tuple[int, int], str]) -> str:
    """Spans that overlap are replaced together, by the first one's text."""
    pieces, done = [], 0
    for (start, end), replacement in sorted(replacements.items()):
        if start >= done:
            pieces += [text[done:start], replacement]
        done = max(done, end)
    return "".join(pieces) + text[done:]


def _needles(secret: str) -> set[str]:
    """A log arrives in lines, a message is joined into one line, and a path loses its last slash."""
    parts = {line.strip() for line in secret.splitlines()}
    parts |= {" ".join(secret.split()), secret.strip().rstrip("/"), *passwords_in(secret)}
    if len(secret) >= _SHORTEST_START:
        parts.update(_encodings(secret))
    return {secret.strip(), *(part for part in parts if len(part) >= SHORTEST_PART)}


def _encodings(secret: str) -> Iterator[str]:
    """As an address, JSON, `set -x` or an Authorization header would show it."""
    data = secret.encode(errors="replace")
    yield from (quote(data), quote_plus(data), json.dumps(secret)[1:-1], secret.replace("'", r"'\''"))
    # Base64 encodes three bytes at a time, so the result depends on how many come before the secret.
    for start in range(3):
        end = len(data) - (len(data) - start) % 3
        if end - start >= 6:
            yield b64encode(data[start:end]).decode()


def _spans(needle: str, text: str) -> Iterator[tuple[int, int]]:
    if len(needle) < SHORTEST_PART:
        # Masking a letter or two inside every word would ruin the text, and show which letters they are.
        alone = re.finditer(rf"(?<![^\W_]){re.escape(needle)}(?![^\W_])", text)
        yield from (found.span() for found in alone)
        return
    head, end = needle[:_SHORTEST_START], len(text.rstrip("."))
    start = text.find(head)
    while start >= 0:
        if text.startswith(needle, start):
            yield start, start + len(needle)
        elif end - start < len(needle) and _may_begin(needle, text[start:end]):
            yield start, end  # A long message was cut short in the middle of it.
        start = text.find(head, start + 1)


def _may_begin(needle: str, piece: str) -> bool:
    """It is compared in blocks, or a typed reason could spell out another's secret letter by letter."""
    blocks = len(piece) - len(piece) % _SHORTEST_START
    rest_is_one_word = not any(map(str.isspace, piece[blocks:]))
    return needle.startswith(piece[:blocks] if rest_is_one_word else piece)
