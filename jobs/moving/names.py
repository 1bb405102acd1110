"""The remote names of one job's launches: NAME, NAME-m1, NAME-m2.

Each follows from the last, so that a restored backup finds a later launch and does not repeat it.
"""

import re

_MOVED = re.compile(r"(.+)-m(\d{1,6})")


def split(name: str) -> tuple[str, int]:
    """The job's first name, and how many launches it gave up before this one."""
    match = _MOVED.fullmatch(name)
    return (match[1], int(match[2])) if match else (name, 0)


def following(name: str) -> str:
    first, number = split(name)
    return f"{first}-m{number + 1}"
