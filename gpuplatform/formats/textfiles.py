"""Text as editors, Windows and spreadsheets save it."""

from charset_normalizer import from_bytes

from gpuplatform.core.problems import Problem, Refusal

# Given every encoding to choose from, the library guesses wrong on short files.
_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "cp1252"]


def decode(data: bytes) -> str:
    """A file's text, without byte order mark and with \\n for every line end."""
    return detect(data)[0]


def detect(data: bytes) -> tuple[str, bool]:
    """The text, and whether its encoding is a guess: any other code page also reads as Windows-1252."""
    # A script inside the file may hold a "coding:" comment, which says nothing of the file itself.
    matches = from_bytes(data, cp_isolation=_ENCODINGS, preemptive_behaviour=False)
    # Bytes are hardly ever UTF-8 by chance, yet the library may rank Windows-1252 higher for mixed scripts.
    match = min(matches, key=lambda each: "utf_8" not in each.could_be_from_charset, default=None)
    if match is None:
        message = "This file is not text in UTF-8, UTF-16 or Windows-1252. Save it as UTF-8."
        raise Refusal(Problem("encoding", message, line=1))
    return normalise(str(match)), not match.encoding.startswith("utf")


def normalise(text: str) -> str:
    """The same for text that is already decoded. DOS tools end a file with Ctrl-Z."""
    return text.lstrip("\ufeff").removesuffix("\x1a").replace("\r\n", "\n").replace("\r", "\n")
