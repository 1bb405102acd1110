"""Keeps the values of `envs` and `secrets` out of logs and pages."""

import re
from collections.abc import Iterable, Iterator

from gpuplatform.core.problems import Refusal
from gpuplatform.formats import textfiles, yamlfiles
from gpuplatform.formats.yamlnodes import Mapping, Node, Scalar, Sequence
from jobs.spec.model import Spec

HIDDEN = "<hidden>"
UNREADABLE = "# This spec is not shown: it cannot be read well enough to hide its secrets.\n"
_SHORTEST_PART = 4  # a shorter piece of a secret, such as a line with one brace, gives nothing away

_SECRET_NAME = re.compile(
    r"SECRET|PASSW|PASSPHRASE|CREDENTIAL|PRIVATE|WEBHOOK|CONNECTION_?STRING|(TOKEN|KEY)(?![A-Z])"
    r"|(?<![A-Z])(PASS|PWD|PW|PAT|AUTH|AUTHORIZATION|BEARER|CREDS|COOKIE|DSN|SAS|KEYS)(?![A-Z])",
    re.IGNORECASE,
)
_SETTING = re.compile(r"true|false|yes|no|on|off|none|[0-9]{0,3}", re.IGNORECASE)
_WELL_KNOWN_KEY = re.compile(
    r"(?<![\w-])(?:(?:hf_|sk-|gh[pousr]_|github_pat_|glpat-|xox[a-z]-|whsec_|AIza|eyJ)[\w.-]{16,}"
    r"|A[KS]IA[A-Z0-9]{16})"
)
_URL_PASSWORD = re.compile(r"://[^\s/:@]*:([^\s/@]+)@")
_ANCHOR = re.compile(r"(?:!\S*\s+)?(&[\w-]+)")


def looks_secret(name: str, value: str) -> bool:
    if _SECRET_NAME.search(name) and not _SETTING.fullmatch(value):
        return True
    return bool(_WELL_KNOWN_KEY.search(value) or _URL_PASSWORD.search(value) or "PRIVATE KEY-----" in value)


def secret_values(spec: Spec) -> set[str]:
    values = {
        *spec.secrets.values(),
        *(value for name, value in spec.envs.items() if looks_secret(name, value)),
    }
    passwords = {password for value in values for password in _URL_PASSWORD.findall(value)}
    return {value for value in values if value.strip()} | {p for p in passwords if len(p) >= _SHORTEST_PART}


def mask(text: str, values: Iterable[str]) -> str:
    """Each line of a value is also masked by itself, since a log arrives in lines and with prefixes."""
    needles = set()
    for value in values:
        lines = (line.strip() for line in value.splitlines())
        needles |= {value.strip(), *(line for line in lines if len(line) >= _SHORTEST_PART)}
    spans = [found.span() for needle in needles - {""} for found in re.finditer(re.escape(needle), text)]
    return _replaced(text, dict.fromkeys(spans, HIDDEN))


def _replaced(text: str, replacements: dict[tuple[int, int], str]) -> str:
    """Spans that overlap are replaced together, by the first one's text."""
    pieces, done = [], 0
    for (start, end), replacement in sorted(replacements.items()):
        if start >= done:
            pieces += [text[done:start], replacement]
        done = max(done, end)
    return "".join(pieces) + text[done:]


def redact(text: str, for_submitter: bool) -> str:
    """A spec for display. Others see no value of `envs` or `secrets`; the submitter sees harmless ones."""
    text = textfiles.normalise(text)
    try:
        document = yamlfiles.load(text)
    except Refusal:
        return UNREADABLE
    if document.problems or not isinstance(document.root, Mapping):
        return UNREADABLE if text.strip() else ""

    replacements: dict[tuple[int, int], str] = {}
    secrets = set(_WELL_KNOWN_KEY.findall(text)) | set(_URL_PASSWORD.findall(text))
    for block, node in _variable_blocks(document.root):
        for name, value in _values(node, ""):
            is_secret = block.text == "secrets" or looks_secret(name, value.text)
            if is_secret:
                secrets.add(value.text)
            if (is_secret or not for_submitter) and not value.is_null:
                replacements[value.start, value.end] = _placeholder(text[value.start : value.end])
        if not for_submitter:
            replacements |= dict.fromkeys(_comments(text, block, node), f"# {HIDDEN}")

    return mask(_replaced(text, replacements), [each for each in secrets if len(each) >= _SHORTEST_PART])


def _variable_blocks(node: Node) -> Iterator[tuple[Scalar, Node]]:
    """At any depth, so that one which a merge brings in or overrides is found too."""
    if isinstance(node, Sequence):
        for item in node.items:
            yield from _variable_blocks(item)
    elif isinstance(node, Mapping):
        for key, value in node.written:
            if key.text in ("envs", "secrets"):
                yield key, value
            else:
                yield from _variable_blocks(value)


def _values(node: Node, name: str) -> Iterator[tuple[str, Scalar]]:
    if isinstance(node, Scalar):
        yield name, node
    elif isinstance(node, Sequence):
        for item in node.items:
            yield from _values(item, name)
    elif isinstance(node, Mapping):
        for key, value in node.written:
            yield from _values(value, key.text)


def _placeholder(written: str) -> str:
    anchor = _ANCHOR.match(written)
    return (f"{anchor[1]} " if anchor else "") + HIDDEN + ("\n" if written.endswith("\n") else "")


def _comments(text: str, block: Scalar, node: Node) -> Iterator[tuple[int, int]]:
    """In and just below a block of variables, where people keep the value that they used before."""
    values = sorted((value.start, value.end) for _, value in _values(node, "") if not value.alias)
    end = node.written_end
    below = re.compile(r"(?:\s*#.*)*").match(text, end)
    done = block.end
    for start, value_end in [*values, (below.end() if below else end, 0)]:
        yield from (comment.span() for comment in re.compile("#.*").finditer(text, done, max(done, start)))
        done = max(done, value_end)
