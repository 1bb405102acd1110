"""What runs jobs. A backend is shared by a worker's threads, and gives each of its calls a deadline."""

from abc import ABC, abstractmethod
from collections.abc import Generator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from enum import StrEnum
from typing import Any, ClassVar

from jobs.catalog.placement import Placement
from jobs.states import State

# Among the `envs` of a task that is given this long between SIGTERM and its end.
GRACE_VARIABLE = "GPUPLATFORM_GRACE_SECONDS"


class BackendError(Exception):
    """The backend did not answer. A launch that raises this may or may not have arrived."""


class NotSent(BackendError):
    """The launch certainly did not arrive, and may be tried again."""


class LaunchRefused(Exception):
    """The launch certainly made no job, and would fail again. The text is for the submitter."""


@dataclass(frozen=True)
class Ref:
    """A job as its backend knows it."""

    name: str  # unique to one job
    is_cluster: bool = False
    request_id: str = ""
    remote_id: str = ""  # empty until `find` has seen it
    username: str = ""


@dataclass(frozen=True)
class Launch:
    ref: Ref
    # A SkyPilot task. Its local paths lie in a folder of uploads that is removed when `launch` returns.
    task: Mapping[str, Any] = field(repr=False)
    placement: Placement  # the first choice
    send_by: datetime  # after this the launch must not be sent, as another worker may take the job
    workspace: str = ""  # SkyPilot's; empty for that of our account


class Presence(StrEnum):
    FOUND = "found"
    PENDING = "pending"  # the backend is working on the request
    REFUSED = "refused"  # the request failed and made no job
    ABSENT = "absent"  # there is no such job, and no request that could still make one
    UNCLEAR = "unclear"


@dataclass(frozen=True)
class Lookup:
    presence: Presence
    remote_id: str = ""
    detail: str = ""


@dataclass(frozen=True)
class ObservedAttempt:
    """Machines that were really held. Time spent waiting for them is no part of it."""

    key: str  # the same at every observation
    placement: Placement
    started_at: datetime
    ended_at: datetime | None = None
    estimated: bool = False
    task: int = 0  # its place among the observation's tasks


@dataclass(frozen=True)
class ObservedTask:
    name: str
    state: State  # QUEUED while it waits for the stage before it
    owner_label: str | None = None  # None while its labels are not known
    is_auxiliary: bool = False
    remote_name: str = ""
    name_on_cloud: str = ""
    labels: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Observation:
    # An ended state only once the machines are released and the attempts are final; until then STOPPING.
    state: State
    detail: str = ""  # one sentence on why it waits or why it ended
    exit_code: int | None = None
    attempts: tuple[ObservedAttempt, ...] = ()  # those left out stay as they were
    name_on_cloud: str = ""
    ended_at: datetime | None = None  # default: when it was observed to have ended
    has_leftovers: bool = False  # It has ended, and its machines stay until someone stops it.
    tasks: tuple[ObservedTask, ...] = ()  # in their order; empty for a job with one
    is_replica: bool = False  # of a service, or a pool's worker
    in_pool: bool = False  # It runs on a pool's workers.


@dataclass(frozen=True)
class LogBatch:
    text: str  # whole lines, without terminal codes; empty while nothing is printed
    cursor: str  # reading from here continues after this text
    progress: str = ""  # a line after the text that is still being redrawn; the next output replaces it
    failure: str = ""  # a sentence, where only a cluster's log tells that its commands failed


@dataclass(frozen=True)
class Description:
    """What a backend knows of a job that someone else launched."""

    name: str
    created_at: datetime
    labels: Mapping[str, str]
    placement: Placement  # where it is, or what it asks for
    priority: int = 0  # SkyPilot's number


class Backend(ABC):
    label: ClassVar[str]  # for sentences: "SkyPilot"
    launch_timeout: ClassVar[timedelta]  # from the claim of a job to `send_by`
    poll_interval: ClassVar[timedelta]  # between observations
    log_interval: ClassVar[timedelta]  # between reads of a log that nobody watches

    @property
    def launch_lease(self) -> timedelta:
        """It outlasts `send_by`, so that a launch sent at the last moment has arrived by its end."""
        return self.launch_timeout * 1.5

    @abstractmethod
    def launch(self, launch: Launch) -> str:
        """Send the job exactly once, with no retry, and return the request's id."""

    @abstractmethod
    def find(self, refs: Sequence[Ref]) -> dict[str, Lookup]:
        """What became of these launches, by name. A ref may lack its request id."""

    @abstractmethod
    def observe(self, refs: Sequence[Ref]) -> dict[str, Observation]:
        """By name, in a fixed number of calls. A job that is left out stays as it was."""

    @abstractmethod
    def stop(self, ref: Ref) -> None:
        """Ask for the job's end. Harmless when repeated; only an observation confirms it.

        While its launch is pending, the ref has a request id and no remote id.
        """

    @abstractmethod
    def logs(self, ref: Ref, cursor: str, *, follow: bool) -> Generator[LogBatch, None, None]:
        """Output after `cursor` (empty: from the start), in batches of at most about a megabyte.

        It yields at least every few seconds, so that the reader can close it. Without `follow` it ends
        with what has been printed so far.
        """

    def discard(self, ref: Ref) -> None:  # noqa: B027
        """The job has ended and its log is copied, so whatever was kept for it may go."""

    def list_since(self, since: datetime) -> list[Ref]:
        """Everything that is live or ended after `since`, whoever launched it.

        A managed job is named NAME@ID here. Clusters that had one name come oldest first.
        """
        return []

    def describe(self, refs: Sequence[Ref]) -> dict[str, Description]:
        """By name, for refs from `list_since`."""
        return {}
