"""Picks a job's own output from the log that SkyPilot writes for a terminal.

That log comes by two ways: SkyPilot serves it, and the job's machine sends it. Each attempt prints a mark
first, and the cursor counts the lines copied under each mark, so none is copied twice.
"""

import codecs
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from jobs.backends.terminal import plain_lines

LONGEST_LINE = 256 * 1024
MOST_MARKS = 200
STARTED_AGAIN = "--- SkyPilot started the job again ---\n"
LOG_START = "Waiting for task resources on "  # The web process cannot afford to import it from `sky`.
# The task's position, and a random number.
MARK = re.compile(r"gpuplatform keeps this output as ([0-9]{1,4}-[0-9]{1,20})$")
FINISHED = "\x1b[32m✓ Job finished (status: "
# The machine's own copy has this instead.
FAILED = re.compile(r"ERROR: \x1b\[31mJob \d+('s setup)? failed")
CLUSTER_FAILURES = {
    "FAILED": "Its run command failed; see the log. The machines stay up, and are billed.",
    "FAILED_SETUP": "Its setup failed; see the log. The machines stay up, and are billed.",
}
LINE_END = re.compile(r"(\r\n|\n|\r)")
# (setup pid=7), (train, pid=7), (worker1, rank=1, pid=7, ip=10.0.0.2)
PREFIX = re.compile(r"\x1b\[36m\(([^()\x1b]{0,200}pid=\d+[^()\x1b]{0,80})\)\x1b\[0m ?")
# What SkyPilot and Slurm print next, glued to a last line that had no newline.
GLUED = re.compile(
    r"(?:<sky-payload>\"<|ERROR: \x1b\[31mJob \d|\x1b\[32m✓ (?:Job|Task .{1,200}) finished"
    # At a line's start or after a space, it is from an `srun` of the job's own.
    r"|(?<=\S)srun: error: \S+: tasks? [\d,-]+: ).*"
)


@dataclass(frozen=True)
class Cursor:
    task: int = 0  # of a pipeline
    recoveries: int = 0
    lines: int = 0  # that SkyPilot has served of this attempt
    copied: Mapping[str, int] = field(default_factory=dict)  # lines by mark, whichever way they came

    @classmethod
    def parse(cls, text: str) -> "Cursor":
        served, *counts = (text or "0:0:0").split()
        task, recoveries, lines = map(int, served.split(":"))
        copied = {mark: int(count) for mark, count in (each.split("=") for each in counts)}
        return cls(task, recoveries, lines, copied)

    def __str__(self) -> str:
        counts = "".join(f" {mark}={count}" for mark, count in self.copied.items())
        return f"{self.task}:{self.recoveries}:{self.lines}{counts}"

    def counting(self, mark: str, lines: int) -> "Cursor":
        if not mark or lines <= self.copied.get(mark, 0):
            return self
        others = [(name, count) for name, count in self.copied.items() if name != mark]
        return replace(self, copied=dict([*others, (mark, lines)][-MOST_MARKS:]))


@dataclass(frozen=True)
class Position:
    """What a parser needs to go on from the end of a line."""

    lines: int = 0
    mark: str = ""
    after_return: bool = False
    bar: str = ""
    bar_ended_its_line: bool = False


class LogParser:
    """Reads one attempt's log from its start, or from a position.

    Only lines with SkyPilot's prefix are counted: the rest differs from one reading to the next.
    """

    def __init__(
        self, skip: int, copied: Mapping[str, int] | None = None, at: Position | None = None
    ) -> None:
        """`skip` counts the lines to leave out until a mark is found, and `copied` after that."""
        at = at or Position()
        self.lines, self.mark = at.lines, at.mark
        self.started = False  # the log itself has begun
        self.superseded = False  # the stream has gone on to the log of a later attempt
        self.final_status = ""  # once it has one, nothing more will be written to it
        self._copied = copied or {}
        self._skip = self._copied.get(at.mark, 0) if at.mark else skip
        self._decoder = codecs.getincrementaldecoder("utf-8")(errors="replace")
        self._partial = ""
        self._held = ""  # a carriage return, which may be half of a line's end
        self._bar = _ProgressBar(at.bar, at.bar_ended_its_line)
        self._after_return = at.after_return

    @property
    def position(self) -> Position:
        return Position(self.lines, self.mark, self._after_return, self._bar.state, self._bar.ended_its_line)

    @property
    def progress(self) -> str:
        return self._bar.state if self.lines >= self._skip else ""

    def feed(self, chunk: bytes) -> str:
        text = self._held + self._decoder.decode(chunk)
        self._held = "\r" if text.endswith("\r") else ""
        *complete, rest = LINE_END.split(text.removesuffix("\r"))
        if complete:
            complete[0], self._partial = self._partial + complete[0], ""
        self._partial = (self._partial + rest)[: LONGEST_LINE + 1]
        lines = zip(complete[::2], complete[1::2], strict=True)
        return "".join(
            self._line(line, will_redraw=end == "\r") for line, end in lines if not self.superseded
        )

    def _line(self, line: str, will_redraw: bool) -> str:
        if len(line) > LONGEST_LINE:
            line = f"{line[:LONGEST_LINE]} [the rest of this line was left out]"
        if FINISHED in line:
            self.final_status = line.partition(FINISHED)[2].partition(")")[0]
        elif failed := FAILED.search(line):
            self.final_status = "FAILED_SETUP" if failed[1] else "FAILED"
        is_redraw, self._after_return = self._after_return, will_redraw
        before, *prefixed = PREFIX.split(line)
        if not prefixed:
            if LOG_START in line:
                self.superseded, self.started = self.started, True
            elif self.lines and is_redraw and not before.startswith("srun: "):
                # Ray prefixes only the first of the states that it sends together.
                self._bar = _ProgressBar(_plain(before) or self._bar.state, ended_its_line=not will_redraw)
            return ""
        lines = []
        for origin, words in zip(prefixed[::2], prefixed[1::2], strict=True):
            node = f"({origin.partition(',')[0]}) " if ", rank=" in origin else ""
            lines.append(f"{node}{_plain(words)}")
        lines = self._bar.follow_with(lines, will_redraw, is_blank=not _plain(prefixed[-1]))
        self.lines += 1
        text = "".join(map(self._shown, lines))
        return text if self.lines > self._skip else ""

    def _shown(self, line: str) -> str:
        found = MARK.search(line)
        if not found:
            return f"{line}\n"
        if self.mark:  # Each node prints one, and the first names the attempt.
            return ""
        self.mark, self._skip = found[1], self._copied.get(found[1], 0)
        tasks = {mark.partition("-")[0] for mark in self._copied}
        return STARTED_AGAIN if self.mark.partition("-")[0] in tasks else ""


@dataclass
class _ProgressBar:
    state: str = ""  # what it drew last
    ended_its_line: bool = False

    def follow_with(self, lines: list[str], will_redraw: bool, is_blank: bool) -> list[str]:
        """The lines that are final once these have been printed."""
        is_kept, self.ended_its_line = self.ended_its_line and bool(self.state), False
        # Ray ends each piece that it sends with a newline, so a bar goes on if the next one redraws at once.
        if will_redraw and is_blank and "100%" not in self.state:
            return lines[:-1]
        final = [self.state, *lines] if is_kept else lines
        self.state = final.pop() if will_redraw else ""
        return final


def _plain(text: str) -> str:
    return plain_lines(GLUED.sub("", text).encode()).removesuffix("\n")
