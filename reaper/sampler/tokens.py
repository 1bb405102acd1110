"""A sampler's token lets it report for one job, and do nothing else.

Tokens are signed, not stored: `sky launch` passes the policies before its job exists, and may write nothing.
"""

import secrets
from dataclasses import astuple, dataclass
from datetime import UTC, datetime, timedelta

from django.core import signing
from django.utils import timezone

from jobs.models import Job, JobQuerySet, Kind, Origin
from reaper.models import SamplerClaim

VARIABLE = "GPUPLATFORM_SAMPLER_TOKEN"
_SALT = "reaper.sampler"
_CLOCK_SKEW = timedelta(minutes=5)


@dataclass(frozen=True)
class Token:
    user_id: int
    name: str  # the job's remote name; with `sky launch` its cluster's, if that is known
    nonce: str = ""  # only with `sky launch`
    issued_at: int = 0

    @classmethod
    def for_sky(cls, user_id: int, cluster: str) -> "Token":
        return cls(user_id, cluster, secrets.token_urlsafe(9), int(timezone.now().timestamp()))

    @classmethod
    def read(cls, text: str) -> "Token | None":
        try:
            return cls(*signing.Signer(salt=_SALT).unsign_object(text))
        except signing.BadSignature:
            return None

    def signed(self) -> str:
        return signing.Signer(salt=_SALT).sign_object(astuple(self))


def job_of(token: Token, cluster: str, managed_job: str) -> Job | None:
    """None while the job is not discovered yet. `cluster` and `managed_job` are what the machine says."""
    own = Job.objects.filter(user_id=token.user_id).only("state", "team_id", "name")
    if not token.nonce:
        return own.filter(origin=Origin.SUBMITTED, remote_name=token.name).first()
    if claimed := own.filter(pk__in=SamplerClaim.objects.filter(nonce=token.nonce).values("job")).first():
        return claimed
    job = _claimable(token, cluster, managed_job, own.live()).order_by("-id").first()
    if job is None:
        return None
    claim, _ = SamplerClaim.objects.get_or_create(nonce=token.nonce, defaults={"job": job})
    return job if claim.job_id == job.pk else None


def _claimable(token: Token, cluster: str, managed_job: str, own: JobQuerySet) -> JobQuerySet:
    if token.name:
        return own.filter(kind=Kind.CLUSTER, remote_name=token.name)
    since = datetime.fromtimestamp(token.issued_at, UTC) - _CLOCK_SKEW
    launched_since = own.filter(origin=Origin.DISCOVERED, created_at__gte=since)
    if managed_job:
        return launched_since.filter(kind=Kind.MANAGED, remote_id=managed_job)
    return launched_since.filter(kind=Kind.CLUSTER, remote_name=cluster)
