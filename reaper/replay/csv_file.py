"""Replay a rule on a CSV of readings, with no database."""

from array import array
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from gpuplatform.core.progress import progress_bar
from gpuplatform.formats.sheets import Cell, Column
from gpuplatform.formats.tables import Table, open_sheet
from reaper.replay.simulation import Replay, replay
from reaper.rules.decision import Condition, assess
from reaper.rules.rule import Rule
from reaper.rules.series import Gpu, Series

_NO_READING = (
    "", "nan", "n/a", "#n/a", "na", "null", "none", "inf", "+inf",
    # As nvidia-smi prints them.
    "err!", "[n/a]", "[not supported]", "[unknown error]", "[gpu is lost]", "[gpu requires reset]",
    "[insufficient permissions]",
)  # fmt: skip
# DCGM marks a missing value with a number from here up.
_FIRST_SENTINEL = 0x7FFFFFF0
_NVIDIA_SMI_USE = Column("utilization.gpu")
_JOB = Column("job", required=True, aliases=("job_id",))
_READING = [
    Column("gpu", required=True, aliases=("uuid", "gpu_uuid", "index", "pci.bus_id")),
    Column("time", Cell.TIME, required=True, aliases=("timestamp",)),
    Column(
        "utilization",
        Cell.NUMBER,
        required=True,
        aliases=("utilisation", _NVIDIA_SMI_USE.name),
        units=("%",),
        blanks=_NO_READING,
    ),
]


@dataclass
class _Job:
    first: float
    last: float
    # Times and values in turn. A GPU whose rows hold no reading is here too: the job held it.
    readings: dict[str, "array[float]"] = field(default_factory=lambda: defaultdict(lambda: array("d")))


@dataclass(frozen=True)
class ReplayedJob:
    job: str
    verdict: str
    replay: Replay


class Recording:
    def __init__(
        self, data: bytes, encoding: str = "", sheet: str = "", date_order: str = "", decimal_mark: str = ""
    ) -> None:
        self.jobs: dict[str, _Job] = {}
        self.highest = 0.0
        self.has_fractions = False
        opened = open_sheet(data, [_JOB, *_READING], encoding, sheet)
        # A log of nvidia-smi is one job. In any other file, a misspelt column must not merge the jobs.
        is_one_job = _NVIDIA_SMI_USE.is_in(opened.header) and not _JOB.is_in(opened.header)
        columns = [replace(_JOB, required=not is_one_job), *_READING]
        table = Table(opened, columns, date_order=date_order, decimal_mark=decimal_mark)
        for line, (name, gpu, moment, number) in progress_bar(table, desc="Reading lines"):
            name, at = name or "nvidia-smi", moment.timestamp()
            job = self.jobs.get(name) or self.jobs.setdefault(name, _Job(at, at))
            job.first, job.last = min(job.first, at), max(job.last, at)
            readings = job.readings[gpu]
            if number is None or number >= _FIRST_SENTINEL:
                continue
            use = float(number)
            if not 0 <= use <= 100:
                table.reject(line, "utilization", f"utilization {number} is not a percentage from 0 to 100.")
            readings.extend((at, use))
            self.highest = max(self.highest, use)
            self.has_fractions |= 0 < use < 1

    @property
    def may_be_fractions(self) -> bool:
        """Read as percent, a scale of 0 to 1 would make every job idle."""
        return self.has_fractions and self.highest <= 1

    def replay_jobs(self, rule: Rule, scale: float = 1) -> Iterator[ReplayedJob]:
        for name, job in progress_bar(self.jobs.items(), desc="Replaying jobs"):
            gpus = {
                gpu: Gpu(Series.of(readings[::2], [use * scale for use in readings[1::2]]))
                for gpu, readings in job.readings.items()
                if readings
            }
            held = len(job.readings)
            result = replay(gpus, held, job.first, job.last, rule)
            if result.stopped_at is not None:
                verdict = "stop"
            elif len(gpus) < held or self._ends_unknown(gpus, job, rule):
                verdict = "unknown"
            else:
                verdict = "keep"
            yield ReplayedJob(name, verdict, result)

    @staticmethod
    def _ends_unknown(gpus: dict[str, Gpu], job: _Job, rule: Rule) -> bool:
        assessment = assess(gpus, len(gpus), job.first, job.last, rule)
        has_gap = any(gpu.longest_gap > rule.max_gap for gpu in assessment.gpus)
        return assessment.condition == Condition.UNKNOWN or has_gap or not assessment.gpus
