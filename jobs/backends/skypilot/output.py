"""Picks a job's own output from the stream that SkyPilot writes for a terminal."""

import codecs
import re

from sky.skylet.log_lib import LOG_FILE_START_STREAMING_AT

from jobs.backends.terminal import plain_lines

LONGEST_LINE = 256 * 1024
FINISHED = "\x1b[32m✓ Job finished (status: "
LINE_END = re.compile(r"\r\n|\n|\r")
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
        self.finished = False  # nothing more will be written to it
        self._skip = skip
        self._decoder = codecs.getincrementaldecoder("utf-8")(errors="replace")
        self._partial = ""
        self._redrawn = ""

    def feed(self, chunk: bytes) -> str:
        *complete, rest = LINE_END.split(self._decoder.decode(chunk))
        if complete:
            complete[0], self._partial = self._partial + complete[0], ""
        self._partial = (self._partial + rest)[: LONGEST_LINE + 1]
        return "".join(self._line(line) for line in complete if not self.superseded)

    def _line(self, line: str) -> str:
        if len(line) > LONGEST_LINE:
            line = f"{line[:LONGEST_LINE]} [the rest of this line was left out]"
        self.finished |= FINISHED in line
        before, *prefixed = PREFIX.split(line)
        if not prefixed:
            if LOG_FILE_START_STREAMING_AT in line:
                self.superseded, self.started = self.started, True
            elif self.lines and not before.startswith("srun: ") and _plain(before):
                # Ray prefixes only the first state of a progress bar. The last one counts, if output follows.
                self._redrawn = f"{_plain(before)}\n"
            return ""
        text, self._redrawn = self._redrawn, ""
        for origin, words in zip(prefixed[::2], prefixed[1::2], strict=True):
            node = f"({origin.partition(',')[0]}) " if ", rank=" in origin else ""
            text += f"{node}{_plain(words)}\n"
        self.lines += 1
        return text if self.lines > self._skip else ""


def _plain(text: str) -> str:
    return plain_lines(GLUED.sub("", text).encode()).removesuffix("\n")
