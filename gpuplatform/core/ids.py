"""Row ids in what people type."""


def is_id(text: str) -> bool:
    """Plain digits, and few enough for a bigint column."""
    return text.isascii() and text.isdigit() and len(text) < 19
