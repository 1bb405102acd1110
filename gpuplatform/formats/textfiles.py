"""Text as editors, Windows and spreadsheets save it."""

import codecs

from gpuplatform.core.problems import Problem, Refusal

# UTF-32 first: its little-endian mark begins with UTF-16's.
_MARKS = [
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
    (codecs.BOM_UTF8, "utf-8"),
]
_SAMPLE_BYTES = 4096


def decode(data: bytes) -> str:
    """A file's text, without byte order mark and with \\n for every line end. Refuses what is no text."""
    encoding = encoding_of(data)
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        line = normalise(data[: error.start].decode(encoding, "replace")).count("\n") + 1
        message = "This line holds bytes that are not text in the file's encoding. Save the file as UTF-8."
        raise Refusal(Problem("encoding", message, line=line)) from None
    if "\0" in text:
        message = "This is not a text file: it holds NUL bytes. Save it as plain text, in UTF-8."
        raise Refusal(Problem("encoding", message, line=text.count("\n", 0, text.index("\0")) + 1))
    return normalise(text)


def normalise(text: str) -> str:
    """The same for text that is already decoded. DOS tools end a file with Ctrl-Z."""
    return text.lstrip("\ufeff").removesuffix("\x1a").replace("\r\n", "\n").replace("\r", "\n")


def encoding_of(data: bytes) -> str:
    for mark, encoding in _MARKS:
        if data.startswith(mark):
            return encoding
    # In UTF-16 without a mark, every other byte of Latin text is NUL.
    sample = data[:_SAMPLE_BYTES]
    even, odd = sample[0::2].count(0), sample[1::2].count(0)
    if max(even, odd) > max(len(sample) / 4, 4 * min(even, odd)):
        return "utf-16-le" if odd > even else "utf-16-be"
    try:
        data.decode()
    except UnicodeDecodeError:
        # Damaged UTF-8 still holds whole sequences; read as cp1252, they would be garbled in silence.
        return "cp1252" if data.decode(errors="ignore").isascii() else "utf-8"
    return "utf-8"
