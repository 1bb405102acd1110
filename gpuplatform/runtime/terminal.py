"""What the person who started the platform gets to read."""

from contextlib import suppress


class CannotStart(Exception):
    """Says what is wrong and how to fix it."""


def say(text: str) -> None:
    # A closed terminal must not take the platform down in mid-step.
    with suppress(OSError):
        print(text, flush=True)
