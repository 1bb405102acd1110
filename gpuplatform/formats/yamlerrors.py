"""Says what is wrong with text that is not YAML: on which line, and how to fix it."""

import re

import yaml

from gpuplatform.core.problems import Problem

MAX_DEPTH = 20
# The submit page's editor has a one-click fix for problems with these codes.
WHITESPACE, MARKDOWN = "whitespace", "markdown"

# Text that is copied from web pages and chats brings these along. YAML takes them for letters.
_SPECIAL = "[\xa0\u2000-\u200b\u202f\u2060\u3000\ufeff]"
_SPECIAL_AT_EDGE = re.compile(rf"\A{_SPECIAL}|{_SPECIAL}(#|\Z)")
_SPECIAL_AFTER_KEY = re.compile(rf" *(-|[\w./~$-]+:){_SPECIAL}")
_CONTROL = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff\ufeff\ufffe\uffff]")

_QUOTE_IT = "Put the value in quotes, or write it as a block after '|'."
_ALIGN_IT = "Line it up with the keys beside it, and check the quotes and brackets above."
# By how the parser's own message begins.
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


def control_character(text: str) -> Problem | None:
    found = _CONTROL.search(text)
    if found is None:
        return None
    code = WHITESPACE if re.match(_SPECIAL, found[0]) else "syntax"
    message = f"This line holds the invisible character U+{ord(found[0]):04X}. Delete it."
    return Problem(code, message, line=text.count("\n", 0, found.start()) + 1)


def has_special_space_as_layout(unquoted: str) -> bool:
    """Such text may be valid YAML, but the space has become part of a key or a value."""
    return bool(_SPECIAL_AT_EDGE.search(unquoted) or _SPECIAL_AFTER_KEY.match(unquoted))


def special_space(line: int) -> Problem:
    message = "This line holds a non-breaking or other special space. Replace it with a plain space."
    return Problem(WHITESPACE, message, line=line)


def too_deep(line: int) -> Problem:
    return Problem("too_deep", f"Nested past {MAX_DEPTH} levels. Flatten it.", line=line)


def explain(error: yaml.MarkedYAMLError, text: str) -> Problem:
    found = error.problem or ""
    # For something left open, the place to look is where it began.
    left_open = any(part in found for part in ("expected ':'", "expected ','", "end of stream"))
    mark = error.context_mark if left_open and error.context_mark else error.problem_mark
    lines = text.removesuffix("\n").split("\n")
    number = min(mark.line + 1 if mark else 1, len(lines))
    if "nesting depth" in found:  # libyaml looks ahead, and may reach its own limit first
        return too_deep(number)
    # These two can make the parser stumble lines later.
    for earlier, line in enumerate(lines[:number], 1):
        if line.startswith(("```", "~~~")):
            message = "Not valid YAML. Delete the ``` lines and any other Markdown."
            return Problem(MARKDOWN, message, line=earlier)
        if _SPECIAL_AFTER_KEY.match(line) or re.match(_SPECIAL, line):
            return special_space(earlier)
    if re.match("[ -]*\t", lines[number - 1]):
        message = "This line is indented with a tab, which YAML does not allow. Replace it with spaces."
        return Problem(WHITESPACE, message, line=number)
    if re.search(_SPECIAL, lines[number - 1]):
        return special_space(number)
    hints = (hint for start, hint in _SYNTAX_HINTS.items() if found.startswith(start))
    hint = next(hints, f"{found.capitalize()}. {_QUOTE_IT}")
    return Problem("syntax", f"Not valid YAML. {hint}", line=number)
