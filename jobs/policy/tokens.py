"""A token lets a script on the machines report one kind of thing for one launch, and do nothing else.

Tokens are signed, not stored: `sky launch` passes the policies before its job exists, and may write nothing.
"""

import secrets
from dataclasses import astuple, dataclass, replace
from datetime import UTC, datetime, timedelta
from typing import ClassVar, Self

from django.core import signing
from django.db.models import Q
from django.utils import timezone

from jobs.models import Job, JobQuerySet, Kind, Origin, TokenClaim
from jobs.policy.base import Stage, Submission
from jobs.spec.model import Spec

_CLOCK_SKEW = timedelta(minutes=5)
_ONE_LAUNCH = timedelta(minutes=10)
_READ = ("state", "team_id", "name", "kind", "created_at")


@dataclass(frozen=True)
class MachineToken:
    variable: ClassVar[str]  # that hands it to the job
    salt: ClassVar[str]

    user_id: int
    name: str  # the job's remote name; with `sky launch` its cluster's, if that is known
    nonce: str = ""  # only with `sky launch`
    issued_at: int = 0

    @classmethod
    def for_sky(cls, user_id: int, cluster: str) -> Self:
        return cls(user_id, cluster, secrets.token_urlsafe(9), int(timezone.now().timestamp()))

    @classmethod
    def read(cls, text: str) -> Self | None:
        try:
            return cls(*signing.Signer(salt=cls.salt).unsign_object(text))
        except signing.BadSignature:
            return None

    def signed(self) -> str:
        return signing.Signer(salt=self.salt).sign_object(astuple(self))

    @classmethod
    def added_to(cls, spec: Spec, submission: Submission) -> Spec:
        """Only a task that is about to be sent gets one, so that no preview or page can show it."""
        if submission.stage is Stage.DISPATCH:
            token = cls(submission.user.pk, submission.remote_name).signed()
        elif submission.stage is Stage.ADMISSION and submission.from_sky:
            token = cls._kept_or_new(spec, submission)
        else:
            return spec
        return replace(spec, secrets={**spec.secrets, cls.variable: token})

    @classmethod
    def _kept_or_new(cls, spec: Spec, submission: Submission) -> str:
        text = spec.secrets.get(cls.variable) or spec.envs.get(cls.variable, "")
        earlier = cls.read(text)
        if earlier and earlier.user_id == submission.user.pk and earlier.name in ("", submission.remote_name):
            return text
        return cls.for_sky(submission.user.pk, submission.remote_name).signed()


def job_of(token: MachineToken, cluster: str, managed_job: str) -> Job | None:
    """None while the job is not discovered yet. `cluster` and `managed_job` are what the machine says."""
    own = Job.objects.filter(user_id=token.user_id).only(*_READ)
    if not token.nonce:
        return own.filter(origin=Origin.SUBMITTED, remote_name=token.name).first()
    if claimed := own.filter(pk__in=TokenClaim.objects.filter(nonce=token.nonce).values("job")).first():
        return claimed if token.name else _of_same_launch(claimed, cluster, managed_job, own)
    job = _claimable(token, cluster, managed_job, own.live()).order_by("-id").first()
    if job is None:
        return None
    claim, _ = TokenClaim.objects.get_or_create(nonce=token.nonce, defaults={"job": job})
    return job if claim.job_id == job.pk else None


def _of_same_launch(claimed: Job, cluster: str, managed_job: str, own: JobQuerySet) -> Job | None:
    """A service, a pool and `--num-jobs` each make many jobs from one answer of the policies."""
    alike = own.filter(origin=Origin.DISCOVERED, kind=claimed.kind).order_by("-id")
    if claimed.kind == Kind.MANAGED:
        together = (claimed.created_at - _ONE_LAUNCH, claimed.created_at + _ONE_LAUNCH)
        return alike.filter(name=claimed.name, created_at__range=together, remote_id=managed_job).first()
    # Replicas and workers are numbered, after their service's or pool's name.
    if cluster.rpartition("-")[0] != claimed.name.rpartition("-")[0]:
        return None
    return alike.filter(Q(is_replica=True) | Q(pk=claimed.pk), remote_name=cluster).first()


def _claimable(token: MachineToken, cluster: str, managed_job: str, own: JobQuerySet) -> JobQuerySet:
    if token.name:
        return own.filter(kind=Kind.CLUSTER, remote_name=token.name)
    since = datetime.fromtimestamp(token.issued_at, UTC) - _CLOCK_SKEW
    launched_since = own.filter(origin=Origin.DISCOVERED, created_at__gte=since)
    if managed_job:
        return launched_since.filter(kind=Kind.MANAGED, remote_id=managed_job)
    return launched_since.filter(kind=Kind.CLUSTER, remote_name=cluster)
