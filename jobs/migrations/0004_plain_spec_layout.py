"""Rewrites the stored specs that are not YAML as they stand, so that each keeps the meaning it was run with.

The first release took a Markdown fence round a spec, and tabs and special spaces between its values. Its
reading of them is frozen here, less the checks that a stored spec has passed already. No value is changed.
"""

import re

import yaml
from django.core.exceptions import ImproperlyConfigured
from django.db import migrations, models
from django.db.models.functions import Cast

from gpuplatform.encryption import decrypt

TAB_WIDTHS = (2, 3, 4, 6, 8)
NARROW = "\xa0\u2000\u2002\u2004\u2005\u2006\u2007\u2008\u2009\u200a\u202f"
WIDE = "\u2001\u2003\u3000"  # each stands for a tab
INVISIBLE = "\u200b\u2060\ufeff"
SPECIAL = NARROW + WIDE + INVISIBLE
BLANK = f" \t{SPECIAL}"
PLAINER = str.maketrans(NARROW + WIDE, " " * len(NARROW) + "\t" * len(WIDE), INVISIBLE)

SUSPECT = re.compile(f"[\t{SPECIAL}]|```|~~~")
SPECIAL_AS_LAYOUT = re.compile(rf"\A[{SPECIAL}]|[{SPECIAL}](#|\Z)|\A *(-|[\w./~$-]+:)[{SPECIAL}]")
OPENING_FENCE = re.compile(rf"\A([{BLANK}\n]*+)(?:```|~~~).*")
QUOTED = re.compile(r""""(?:[^"\\]|\\[\s\S])*+"|'(?:[^']|'')*+'""")
BLANKS = re.compile(f"[{BLANK}]*+")
LEAD = re.compile(rf"[{BLANK}]*+(?:-(?:[{BLANK}]++|(?=\n)))*+")
KEY = re.compile(
    rf"""(?:{QUOTED.pattern}|[^{BLANK}\n"'\[{{#|>][^{BLANK}\n]*?)(?=[{BLANK}]*+:(?![^{BLANK}\n]))"""
    r"""|[^\n"'\[{#|>&!][^\n#]*?(?=:(?![^ \t\n]))"""
)
ANCHOR_OR_TAG = re.compile(rf"[&!][^{BLANK}\n,\[\]{{}}]*+")
BLOCK_HEADER = re.compile(r"[|>][-+0-9]*+")
PLAIN_VALUE = re.compile(rf"[^{BLANK}\n#][^{BLANK}\n]*+(?:[{BLANK}]++[^{BLANK}\n#][^{BLANK}\n]*+)*+")
FLOW_WORD = rf"(?!#)(?:[^{BLANK}\n,\[\]{{}}:]|:(?![{BLANK}\n,\[\]{{}}\"']))++"
FLOW_VALUE = re.compile(rf"{FLOW_WORD}(?:[{BLANK}]++{FLOW_WORD})*+")
FLOW_MARKS = re.compile(r"[\[\]{}]|[,:\n][,:\n ]*+")
COLON, COMMENT, REST_OF_LINE = re.compile(":"), re.compile("#.*"), re.compile(".*\n?")


def rewrite_specs(apps, schema_editor):
    jobs = apps.get_model("jobs", "Job").objects
    stored = jobs.exclude(spec_text="").values_list("pk", Cast("spec_text", models.TextField()))
    for pk, ciphertext in stored.iterator(chunk_size=200):
        try:
            text = decrypt(ciphertext.encode()).decode()
        except ImproperlyConfigured:
            continue  # A lost key must not block the upgrade. `doctor` reports it.
        if rewritten := as_yaml(text):
            jobs.filter(pk=pk).update(spec_text=rewritten)


def as_yaml(text):
    """None if the text needs no change. Every tab width that gives YAML gives the same meaning."""
    text = text.lstrip("\ufeff").removesuffix("\x1a").replace("\r\n", "\n").replace("\r", "\n")
    if not SUSPECT.search(text) or is_yaml(text):
        return None
    text = without_fence(text)
    if not re.search(f"[\t{SPECIAL}]", text):
        return text
    return next(filter(is_yaml, (Rewriter(text, width).rewritten() for width in TAB_WIDTHS)), None)


def is_yaml(text):
    try:
        events = list(yaml.parse(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader)))
    except yaml.YAMLError:
        return False
    unquoted = (event.value for event in events if isinstance(event, yaml.ScalarEvent) and not event.style)
    return "\ufeff" not in text and not any(map(SPECIAL_AS_LAYOUT.search, unquoted))


def without_fence(text):
    opening = OPENING_FENCE.match(text)
    margin = opening[1].rpartition("\n")[2] if opening else ""
    above, _, last = text.rstrip(f"{BLANK}\n").rpartition("\n")
    # One that is indented further is part of a script.
    if re.fullmatch("```+|~~~+", last.removeprefix(margin)):
        text = f"{above}\n"
    return OPENING_FENCE.sub(lambda fence: "\n" * fence[1].count("\n"), text)


class Rewriter:
    """Copies the text piece by piece. It knows just enough YAML to tell where a value begins and ends."""

    def __init__(self, text, tab_width):
        self.text, self.tab_width = text, tab_width
        self.at = 0
        self.pieces = []
        self.parent = -1  # the column of the last key or dash; its value is indented further

    def rewritten(self):
        while self.at < len(self.text):
            self.line()
        return "".join(self.pieces)

    def copy(self, pattern):
        found = pattern.match(self.text, self.at)
        if not found:
            return ""
        self.at = found.end()
        self.pieces.append(found[0])
        return found[0]

    def spaces(self, blanks):
        return blanks.translate(PLAINER).expandtabs(self.tab_width)

    def gap(self, pattern=BLANKS, *, least=1):
        if written := self.copy(pattern):
            self.pieces[-1] = self.spaces(written).ljust(least)
        return self.pieces[-1]

    def line(self):
        lead = self.gap(LEAD, least=0)
        if self.copy(KEY):
            self.parent = len(lead)
            self.gap(least=0)
            self.copy(COLON)
            self.gap()
        elif "-" in lead:
            self.parent = lead.rindex("-")
        while self.copy(ANCHOR_OR_TAG):
            self.gap()
        if header := self.copy(BLOCK_HEADER):
            self.end_line()
            self.block(states_indentation=any(map(str.isdigit, header)))
        elif self.text.startswith(("[", "{"), self.at):
            self.flow()
            self.end_line()
        elif self.copy(QUOTED) or not self.copy(PLAIN_VALUE):
            self.end_line()
        else:
            self.end_line()
            self.further_lines()

    def end_line(self):
        self.gap()
        self.copy(REST_OF_LINE)

    def flow(self):
        depth = 0
        while True:
            self.gap()
            if mark := self.copy(FLOW_MARKS):
                depth += (mark in "[{") - (mark in "]}")
                if not depth:
                    return
            elif not any(map(self.copy, (COMMENT, QUOTED, ANCHOR_OR_TAG, FLOW_VALUE))):
                return

    def further_lines(self):
        """Of an unquoted value."""
        while self.parent >= 0 and (indent := self.next_indent()) is not None:
            # With too wide a tab, a list's next item would pass for more of the one before.
            if self.is_plainly_inside(indent) or self.text.startswith("- ", self.at + len(indent)):
                self.copy(REST_OF_LINE)
            else:
                self.gap()
                self.copy(PLAIN_VALUE)
                self.end_line()

    def block(self, states_indentation):
        """Its first line says what its indentation is. Whatever follows that on a line is the script's."""
        margin = None
        while (indent := self.next_indent()) is not None:
            line = self.copy(REST_OF_LINE)
            is_blank = line.rstrip("\n") == indent
            if margin is None and not is_blank:
                margin = "" if states_indentation or self.is_plainly_inside(indent) else indent
            if margin and line.startswith(margin):
                self.pieces[-1] = self.spaces(margin) + line.removeprefix(margin)
            elif is_blank and (margin != "" or not self.is_plainly_inside(indent)):
                self.pieces[-1] = line.removeprefix(indent)

    def next_indent(self):
        """That of the next line, if it is blank or indented past the parent."""
        indent = BLANKS.match(self.text, self.at)[0]
        is_blank = self.text.startswith("\n", self.at + len(indent))
        return indent if is_blank or (indent and len(self.spaces(indent)) > self.parent) else None

    def is_plainly_inside(self, indent):
        return indent.startswith(" " * (self.parent + 1))


class Migration(migrations.Migration):
    dependencies = [("jobs", "0003_state_in_columns")]

    operations = [migrations.RunPython(rewrite_specs, migrations.RunPython.noop)]
