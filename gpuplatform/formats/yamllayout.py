"""Mends the layout of pasted YAML: a Markdown fence round it, tabs and special spaces between its values.

Every line keeps its number, and no value's own text is touched.
"""

import re

from gpuplatform.core.problems import Problem, Refusal

TAB_WIDTHS = (2, 3, 4, 6, 8)
_NARROW = "\xa0\u2000\u2002\u2004\u2005\u2006\u2007\u2008\u2009\u200a\u202f"
_WIDE = "\u2001\u2003\u3000"  # as with a tab, nothing says how many spaces one stands for
_INVISIBLE = "\u200b\u2060\ufeff"
_ODD = _NARROW + _WIDE + _INVISIBLE
_BLANK = f" \t{_ODD}"
_PLAINER = str.maketrans(_NARROW + _WIDE, " " * len(_NARROW) + "\t" * len(_WIDE), _INVISIBLE)

ODD_SPACE = re.compile(f"[{_ODD}]")
ODD_SPACE_AFTER_KEY = re.compile(rf" *(-|[\w./~$-]+:)[{_ODD}]")
_ODD_SPACE_AT_EDGE = re.compile(rf"\A[{_ODD}]|[{_ODD}](#|\Z)")

_OPENING_FENCE = re.compile(rf"\A([{_BLANK}\n]*+)(?:```|~~~).*")
_QUOTED = r""""(?:[^"\\]|\\[\s\S])*+"|'(?:[^']|'')*+'"""
_BLANKS = re.compile(f"[{_BLANK}]*+")
_LEAD = re.compile(rf"[{_BLANK}]*+(?:-(?:[{_BLANK}]++|(?=\n)))*+")
_KEY = re.compile(
    rf"""(?:{_QUOTED}|[^{_BLANK}\n"'\[{{#|>][^{_BLANK}\n]*?)(?=[{_BLANK}]*+:(?![^{_BLANK}\n]))"""
    r"""|[^\n"'\[{#|>&!][^\n#]*?(?=:(?![^ \t\n]))"""
)
_ANCHOR_OR_TAG = re.compile(rf"[&!][^{_BLANK}\n,\[\]{{}}]*+")
_QUOTED_VALUE = re.compile(_QUOTED)
_BLOCK_HEADER = re.compile(r"[|>][-+0-9]*+")
_PLAIN_VALUE = re.compile(rf"[^{_BLANK}\n#][^{_BLANK}\n]*+(?:[{_BLANK}]++[^{_BLANK}\n#][^{_BLANK}\n]*+)*+")
_FLOW_WORD = rf"(?!#)(?:[^{_BLANK}\n,\[\]{{}}:]|:(?![{_BLANK}\n,\[\]{{}}\"']))++"
_FLOW_VALUE = re.compile(rf"{_FLOW_WORD}(?:[{_BLANK}]++{_FLOW_WORD})*+")
_FLOW_MARKS = re.compile(r"[\[\]{}]|[,:\n][,:\n ]*+")
_HASH_AFTER_ODD_SPACE = re.compile(rf"[{_BLANK}]++(?<=[{_ODD}])#(?P<text>\S?)")
_AN_ODD_SPACE = "a non-breaking or other special space"
_COLON, _COMMENT, _REST_OF_LINE = re.compile(":"), re.compile("#.*"), re.compile(".*\n?")


def has_odd_layout(plain_value: str) -> bool:
    """YAML takes a special space for a letter, and so reads one that is layout into an unquoted value."""
    return bool(_ODD_SPACE_AT_EDGE.search(plain_value) or ODD_SPACE_AFTER_KEY.match(plain_value))


def mendings(text: str) -> list[str]:
    """The text as it may have been meant: one for each width of a tab that makes a difference."""
    text = _without_fence(text)
    has_tabs = "\t" in text.translate(_PLAINER)
    if not has_tabs and not ODD_SPACE.search(text):
        return [text]
    widths = TAB_WIDTHS if has_tabs else TAB_WIDTHS[:1]
    return list(dict.fromkeys(_Mender(text, width).mended() for width in widths))


def _without_fence(text: str) -> str:
    opening = _OPENING_FENCE.match(text)
    margin = opening[1].rpartition("\n")[2] if opening else ""
    above, _, last = text.rstrip(f"{_BLANK}\n").rpartition("\n")
    # One that is indented further is part of a script.
    if re.fullmatch("```+|~~~+", last.removeprefix(margin)):
        text = f"{above}\n"
    return _OPENING_FENCE.sub(lambda fence: "\n" * fence[1].count("\n"), text)


class _Mender:
    """Copies the text piece by piece. It knows just enough YAML to tell where a value begins and ends."""

    def __init__(self, text: str, tab_width: int) -> None:
        self.text, self.tab_width = text, tab_width
        self.at = 0
        self.pieces: list[str] = []
        self.last_gap = ""  # as it was written
        self.parent = -1  # the column of the last key or dash; its value is indented further

    def mended(self) -> str:
        while self.at < len(self.text):
            self.line()
        return "".join(self.pieces)

    def copy(self, pattern: re.Pattern[str]) -> str:
        found = pattern.match(self.text, self.at)
        if not found:
            return ""
        self.at = found.end()
        self.pieces.append(found[0])
        return found[0]

    def spaces(self, blanks: str) -> str:
        return blanks.translate(_PLAINER).expandtabs(self.tab_width)

    def gap(self, pattern: re.Pattern[str] = _BLANKS, *, least: int = 1) -> str:
        self.last_gap = self.copy(pattern)
        if self.last_gap:
            self.pieces[-1] = self.spaces(self.last_gap).ljust(least)
        return self.pieces[-1]

    def line(self) -> None:
        lead = self.gap(_LEAD, least=0)
        if self.copy(_KEY):
            self.parent = len(lead)
            self.gap(least=0)
            self.copy(_COLON)
            self.gap()
        elif "-" in lead:
            self.parent = lead.rindex("-")
        while self.copy(_ANCHOR_OR_TAG):
            self.gap()
        if header := self.copy(_BLOCK_HEADER):
            self.end_line()
            self.block(states_indentation=any(map(str.isdigit, header)))
        elif self.text.startswith(("[", "{"), self.at):
            self.flow()
            self.end_line()
        elif self.copy(_QUOTED_VALUE) or not self.plain(_PLAIN_VALUE):
            self.end_line()
        else:
            self.end_line()
            self.further_lines()

    def end_line(self) -> None:
        self.gap()
        self.copy(_REST_OF_LINE)

    def plain(self, pattern: re.Pattern[str]) -> str:
        value = self.copy(pattern)
        if ODD_SPACE.search(value) and ODD_SPACE.search(self.last_gap):
            raise self.unclear(_AN_ODD_SPACE)
        # After a special space, `#` may go on with a command or a password. One word and `# ` is neither.
        mark = _HASH_AFTER_ODD_SPACE.match(self.text, self.at)
        if mark and (mark["text"] or len(value.split()) > 1):
            raise self.unclear(_AN_ODD_SPACE)
        return value

    def flow(self) -> None:
        depth = 0
        while True:
            self.gap()
            if mark := self.copy(_FLOW_MARKS):
                depth += (mark in "[{") - (mark in "]}")
                if not depth:
                    return
            elif not (
                any(map(self.copy, (_COMMENT, _QUOTED_VALUE, _ANCHOR_OR_TAG))) or self.plain(_FLOW_VALUE)
            ):
                return

    def further_lines(self) -> None:
        """Of an unquoted value."""
        while self.parent >= 0 and (indent := self.next_indent()) is not None:
            # With too wide a tab, a list's next item would pass for more of the one before.
            if self.is_plainly_inside(indent) or self.text.startswith("- ", self.at + len(indent)):
                self.copy(_REST_OF_LINE)
            else:
                self.gap()
                self.plain(_PLAIN_VALUE)
                self.end_line()

    def block(self, states_indentation: bool) -> None:
        """Its first line says what its indentation is. Whatever follows that on a line is the script's."""
        margin = None
        while (indent := self.next_indent()) is not None:
            line = self.copy(_REST_OF_LINE)
            is_blank = line.rstrip("\n") == indent
            if margin is None and not is_blank:
                margin = "" if states_indentation or self.is_plainly_inside(indent) else indent
            if margin and line.startswith(margin):
                rest = line.removeprefix(margin)
                if ODD_SPACE.search(margin) and ODD_SPACE.search(rest):
                    raise self.unclear(_AN_ODD_SPACE)
                self.pieces[-1] = self.spaces(margin) + rest
            elif is_blank and (margin != "" or not self.is_plainly_inside(indent)):
                self.pieces[-1] = line.removeprefix(indent)
            elif margin or not self.is_plainly_inside(indent):
                raise self.unclear("a tab or special space")

    def blanks_ahead(self) -> str:
        found = _BLANKS.match(self.text, self.at)
        return found[0] if found else ""

    def next_indent(self) -> str | None:
        """That of the next line, if it is blank or indented past the parent."""
        indent = self.blanks_ahead()
        is_blank = self.text.startswith("\n", self.at + len(indent))
        return indent if is_blank or (indent and len(self.spaces(indent)) > self.parent) else None

    def is_plainly_inside(self, indent: str) -> bool:
        return indent.startswith(" " * (self.parent + 1))

    def unclear(self, what: str) -> Refusal:
        message = f"It is not clear whether {what} here is part of the value. Use plain spaces."
        return Refusal(Problem("syntax", message, line=self.text.count("\n", 0, self.at - 1) + 1))
