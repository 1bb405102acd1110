"""What is wrong with a user's input, in the one shape that pages, API and commands all show."""

from collections.abc import Iterable
from dataclasses import dataclass

MAX_PROBLEMS = 20  # in one file, after which the rest is not looked at


@dataclass(frozen=True)
class Problem:
    code: str
    message: str  # says what is wrong and how to fix it
    field: str | None = None  # a dotted path, such as resources.memory
    line: int | None = None  # counted from 1

    def in_file(self, path: str) -> str:
        return f"{path}:{self.line or 1}: {self.message}"


class Refusal(Exception):
    """Input that was not accepted. Nothing was written."""

    def __init__(self, problems: Problem | Iterable[Problem], status: int = 400) -> None:
        self.problems = [problems] if isinstance(problems, Problem) else list(problems)
        self.status = status
        super().__init__(" ".join(problem.message for problem in self.problems))
