"""What a program printed for a terminal, as plain lines."""

import re

_CODES = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\)?|[ -/]*[0-~])?")
# A progress bar redraws its line; only what it drew last is kept.
_REDRAWN = re.compile(r"^[^\n]*\r(?=[^\r\n])", re.MULTILINE)


def plain_lines(data: bytes) -> str:
    text = data.decode(errors="replace")
    if "\x1b" in text:
        text = _CODES.sub("", text)
    if "\r" in text:
        text = _REDRAWN.sub("", text).replace("\r", "")
    return text if not text or text.endswith("\n") else text + "\n"


def split_progress(data: bytes) -> tuple[str, str]:
    """The plain lines, and apart from them a last one that ends in a carriage return and will be redrawn."""
    end = data.rfind(b"\n") + 1 if data.endswith(b"\r") else len(data)
    return plain_lines(data[:end]), plain_lines(data[end:]).rstrip("\n")
