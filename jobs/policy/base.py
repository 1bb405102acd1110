"""What a policy is given, and what it answers."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import Any, ClassVar

from gpuplatform.accounts.models import CostOwner, User
from jobs.catalog.placement import Offer
from jobs.catalog.sites import Site
from jobs.catalog.workspaces import WorkspaceLimits
from jobs.policy.merge import merge_config
from jobs.spec.model import Mount, Priority, Request, Spec


class Stage(StrEnum):
    PREVIEW = "preview"  # while someone types: write nothing
    ADMISSION = "admission"  # a new job, from the page, the API or `sky launch`
    DISPATCH = "dispatch"  # an admitted job is about to launch


@dataclass(frozen=True)
class Submission:
    user: User
    stage: Stage = Stage.PREVIEW
    from_sky: bool = False  # `sky launch` and its like, whose file keeps SkyPilot's meaning
    remote_name: str = ""  # the job's unique name, known at dispatch
    request: str = ""  # with `sky`, the same for the tasks of one job
    has_machines: bool = False  # It gets no new ones: it is for a running cluster, or for a pool.
    together: int = 1  # how many jobs of a sweep are previewed or admitted at once
    in_pool: bool = False  # It runs on a pool's workers, and so never holds machines of its own.
    is_service: bool = False  # or a pool; SkyPilot replaces the machines that these lose
    workspace: WorkspaceLimits | None = None  # a `sky` user's own; other jobs have their team's


@dataclass(frozen=True)
class Option:
    """An offer that the job may run on, with what it gets there on top of its spec."""

    offer: Offer
    request: Request
    mounts: Mapping[str, Mount | None] = field(default_factory=dict)  # None takes the spec's mount away
    envs: Mapping[str, str] = field(default_factory=dict, repr=False)
    labels: Mapping[str, str] = field(default_factory=dict)
    resources: Mapping[str, Any] = field(default_factory=dict)  # SkyPilot's resource keys
    config: Mapping[str, Any] = field(default_factory=dict)  # SkyPilot's task-level `config`
    # Bash that runs first, by name, so that adding it again changes nothing.
    before_setup: Mapping[str, str] = field(default_factory=dict)
    before_run: Mapping[str, str] = field(default_factory=dict)

    def adding(self, **added: Mapping[str, Any]) -> "Option":
        """A copy with more in its mappings, such as `option.adding(envs={"TICKET": "42"})`."""
        merged: dict[str, Any] = {name: {**getattr(self, name), **more} for name, more in added.items()}
        merged["config"] = merge_config(self.config, added.get("config", {}))
        return replace(self, **merged)


@dataclass(frozen=True)
class Plan:
    """A spec and what the policies have settled so far. After a refusal, parts of it may be missing."""

    spec: Spec
    cost_owner: CostOwner | None = None
    options: tuple[Option, ...] = ()  # best first
    sites: Mapping[str, Site] = field(default_factory=dict, repr=False)  # the providers, by name
    left: frozenset[str] = frozenset()  # the sites that the job has moved on from; none may be put first

    def site_of(self, option: Option) -> Site:
        offer = option.offer
        return self.sites.get(offer.site) or Site(offer.site, offer.placement.cloud, offer.provider)

    @property
    def priority(self) -> Priority:
        return self.spec.priority or Priority.AUTOMATED


class Verdict(StrEnum):
    PASSED = "passed"
    CHANGED = "changed"
    REFUSED = "refused"


@dataclass(frozen=True)
class Outcome:
    """What a policy answers. Make one with `passed`, `changed` or `refused`."""

    verdict: Verdict
    message: str
    plan: Plan | None = None
    warnings: tuple[str, ...] = ()
    field: str | None = None  # the spec's field that a refusal is about
    code: str | None = None  # of a refusal; default: the policy's name
    temporary: bool = False  # a refusal that will end: a job that is queued already waits, and does not fail
    policy: str = ""  # The pipeline fills this in.

    def as_stored(self) -> dict[str, str]:
        """An item of `decisions`, on a job and in the API."""
        return {"policy": self.policy, "verdict": self.verdict, "message": self.message}


def passed(message: str, *warnings: str, plan: Plan | None = None) -> Outcome:
    """`plan` hands on what the policy found out, where the job itself is as it was asked for."""
    return Outcome(Verdict.PASSED, message, plan, warnings)


def changed(plan: Plan, message: str, *warnings: str) -> Outcome:
    return Outcome(Verdict.CHANGED, message, plan, warnings)


def refused(
    message: str, field: str | None = None, code: str | None = None, temporary: bool = False
) -> Outcome:
    return Outcome(Verdict.REFUSED, message, field=field, code=code, temporary=temporary)


class Policy(ABC):
    name: ClassVar[str]

    @abstractmethod
    def apply(self, plan: Plan, submission: Submission) -> Outcome | None:
        """Pass, change or refuse, and say why; None where the policy has no bearing on this job.

        A job passes several times, so applying a policy to its own result must change nothing.
        """
