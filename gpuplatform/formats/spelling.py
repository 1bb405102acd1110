"""Words as people type them."""

from collections.abc import Iterable
from difflib import get_close_matches

_FULL_WIDTH = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)}  # NFKC would also make 102 of 10²
_CURLY_QUOTES = "\u201c\u201d\u201e\u2018\u2019"


def as_keyword(text: str) -> str:
    """A fixed word or a number, without what typing adds: full-width letters, curly quotes, a full stop."""
    return text.translate(_FULL_WIDTH).strip().removesuffix(".").strip(_CURLY_QUOTES)


def nearest(word: str, known: Iterable[str]) -> str | None:
    """The known word that a misspelt one most likely means."""
    by_lower = {name.lower(): name for name in known}
    matches = get_close_matches(word[:100].lower().replace("-", "_"), by_lower, n=1)
    return by_lower[matches[0]] if matches else None


def shown(text: str) -> str:
    """The user's text inside a message: quoted, short and on one line."""
    return repr(text if len(text) <= 80 else f"{text[:77]}...")
