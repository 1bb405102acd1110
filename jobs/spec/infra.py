"""SkyPilot's `infra`: CLOUD/REGION/ZONE, k8s/CONTEXT or slurm/CLUSTER/PARTITION."""

from dataclasses import dataclass

ANY = "*"
_KUBERNETES = ("k8s", "kubernetes")


@dataclass(frozen=True)
class Infra:
    """A part that is None is not pinned."""

    cloud: str | None = None  # in the case that it was written in, as it may be a cluster's name
    region: str | None = None  # with k8s the context, with slurm the cluster
    zone: str | None = None

    @classmethod
    def parse(cls, text: str) -> "Infra":
        cloud, _, rest = text.partition("/")
        if cloud.lower() in _KUBERNETES:
            return cls.from_parts(cloud, rest, "")  # A context's name may hold slashes.
        region, _, zone = rest.partition("/")
        return cls.from_parts(cloud, region, zone)

    @classmethod
    def from_parts(cls, cloud: str, region: str, zone: str) -> "Infra":
        return cls("k8s" if cloud.lower() in _KUBERNETES else _pinned(cloud), _pinned(region), _pinned(zone))

    def __str__(self) -> str:
        """Empty where nothing is pinned."""
        parts = [self.cloud, self.region, self.zone]
        while parts and not parts[-1]:
            parts.pop()
        return "/".join(part or ANY for part in parts)


def _pinned(part: str) -> str | None:
    return None if part in ("", ANY) else part
