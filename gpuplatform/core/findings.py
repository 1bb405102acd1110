"""What a check of `doctor` yields. One that is not `ok` says what to fix."""

from dataclasses import dataclass
from enum import StrEnum


class Status(StrEnum):
    OK = "ok"
    OFF = "off"  # not configured, so not contacted
    WARNING = "warning"
    FAILED = "FAILED"


@dataclass(frozen=True)
class Finding:
    status: Status
    text: str


def ok(text: str) -> Finding:
    return Finding(Status.OK, text)


def off(text: str) -> Finding:
    return Finding(Status.OFF, text)


def warning(text: str) -> Finding:
    return Finding(Status.WARNING, text)


def failed(text: str) -> Finding:
    return Finding(Status.FAILED, text)
