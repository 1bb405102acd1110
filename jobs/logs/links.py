"""The web addresses in a job's output. A job can print anything, so only `http` and `https` ones count."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from django.utils.html import escape, format_html
from django.utils.safestring import SafeString, mark_safe

from jobs.spec.masking import HIDDEN

_PLAIN = r"[\w.~:/?#@!$&*+,;=%-]"
# Brackets count only in pairs, as an address often stands inside some. Nothing follows the repetition, and
# a search for a closing bracket ends at the next bracket of any kind, so the cost is linear.
_PART = rf"{_PLAIN}+|\({_PLAIN}*\)|\[{_PLAIN}*\]"
_CANDIDATE = re.compile(rf"(?<![A-Za-z0-9])(?ai:https?)://(?:{_PART}){{1,200}}")
# A name before an @, or a letter that only looks Latin, could pass one host off as another.
_HOST = re.compile(r"(?ai)https?://((?:\w[\w.-]*|\[[0-9a-f:.]+\])(?::\d{1,5})?)(?=[/?#]|$)")
_PUNCTUATION = ".,:;!?*"


class Address(NamedTuple):
    start: int  # in the text
    url: str
    host: str  # with its port


def addresses_in(text: str) -> Iterator[Address]:
    for candidate in _CANDIDATE.finditer(text):
        url = candidate[0].rstrip(_PUNCTUATION)
        host = _HOST.match(url)
        # What is left of an address that held a secret leads somewhere else.
        if host and not text.startswith(HIDDEN, candidate.end()):
            yield Address(candidate.start(), url, host[1])


def with_links(text: str) -> SafeString:
    """As HTML. Django's `urlize` would also link mail addresses and file names such as `model.net`."""
    parts, at = [], 0
    for start, url, _ in addresses_in(text):
        link = format_html('<a href="{0}" target="_blank" rel="noreferrer">{0}</a>', url)
        parts += [escape(text[at:start]), link]
        at = start + len(url)
    return mark_safe("".join([*parts, escape(text[at:])]))
