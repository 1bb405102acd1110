"""Picks a job's own output from the stream that SkyPilot writes for a terminal."""

import codecs
import re
from dataclasses import dataclass

from sky.skylet.log_lib import LOG_FILE_START_STREAMING_AT

from jobs.backends.terminal import plain_lines

LONGEST_LINE = 256 * 1024
FINISHED = "\x1b[32m✓ Job finished (status: "
LINE_END = re.compile(r"(\r\n|\n|\r)")
# (setup pid=7), (train, pid=7), (worker1, rank=1, pid=7, ip=10.0.0.2)
PREFIX = re.compile(r"\x1b\[36m\(([^()\x1b]{0,200}pid=\d+[^()\x1b]{0,80})\)\x1b\[0m ?")
# What SkyPilot and Slurm print next, glued to a last line that had no newline.
GLUED = re.compile(
    r"(?:<sky-payload>\"<|ERROR: \x1b\[31mJob \d|\x1b\[32m✓ (?:Job|Task .{1,200}) finished"
    # At a line's start or after a space, it is from an `srun` of the job's own.
    r"|(?<=\S)srun: error: \S+: tasks? [\d,-]+: ).*"
)


class LogParser:
    """Reads one attempt's log from its start.

    Only lines with SkyPilot's prefix are counted: the rest differs from one reading to the next.
    """

    def __init__(self, skip: int) -> None:
        self.lines = 0
        self.started = False  # the log itself has begun
        self.superseded = False  # the stream has gone on to the log of a later attempt
        self.final_status = ""  # once it has one, nothing more will be written to it
        self._skip = skip
        self._decoder = codecs.getincrementaldecoder("utf-8")(errors="replace")
        self._partial = ""
        self._held = ""  # a carriage return, which may be half of a line's end
        self._bar = _ProgressBar()
        self._after_return = False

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
        is_redraw, self._after_return = self._after_return, will_redraw
        before, *prefixed = PREFIX.split(line)
        if not prefixed:
            if LOG_FILE_START_STREAMING_AT in line:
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
        return "".join(f"{line}\n" for line in lines) if self.lines > self._skip else ""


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
