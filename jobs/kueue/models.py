from django.core.validators import MaxValueValidator, RegexValidator
from django.db import models
from django.db.models.functions import Upper

from gpuplatform.accounts.models import Team
from jobs.catalog.models import MAX_GPUS, Cluster
from jobs.models import Job

DEFAULT_NAMESPACE = "default"
NAMESPACE = RegexValidator(
    r"\A[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?\Z", "Use lower-case letters, digits and hyphens."
)


def gpu_names(cluster: Cluster) -> dict[str, str]:
    """The GPU types that the cluster offers, by their names in upper case."""
    names = [*cluster.gpu_types.order_by("id").values_list("accelerator", flat=True), *cluster.routes]
    return {name.upper(): name for name in names}


def unknown_gpu_error(cluster: Cluster, accelerator: str) -> str | None:
    """Kueue's schemas would accept a quota of a type that no node has."""
    known = gpu_names(cluster)
    if accelerator.upper() in known:
        return None
    types = ", ".join(known.values()) or "none"
    return (
        f"{cluster} has no '{accelerator[:60]}'; its GPU types are: {types}. Give it a rate or a count there."
    )


class Quota(models.Model):
    """The GPUs of one type that a team is guaranteed on a cluster."""

    cluster = models.ForeignKey(Cluster, models.CASCADE, related_name="quotas")
    team = models.ForeignKey(Team, models.CASCADE, related_name="quotas")
    accelerator = models.CharField(max_length=60)
    gpus = models.PositiveIntegerField(validators=[MaxValueValidator(MAX_GPUS)])

    class Meta:
        constraints = [
            models.UniqueConstraint("cluster", "team", Upper("accelerator"), name="one_quota_per_gpu_type")
        ]

    def __str__(self) -> str:
        return f"{self.gpus} {self.accelerator} for {self.team} on {self.cluster}"


class Layout(models.Model):
    """What keeps the names of a cluster's queues as they were, and which manifests were last printed."""

    cluster = models.OneToOneField(Cluster, models.CASCADE, related_name="layout")
    first_accelerator = models.CharField(max_length=60, blank=True)  # Its queues do not end in their type.
    team_names = models.JSONField(default=dict)  # By a team's id, the name that its queues were made from.
    printed_digest = models.CharField(max_length=64, blank=True)
    printed_at = models.DateTimeField(null=True)

    def __str__(self) -> str:
        return f"queues of {self.cluster}"


class KubernetesAccess(models.Model):
    """Where a cluster's queues are, and how the workers read them."""

    cluster = models.OneToOneField(Cluster, models.CASCADE, related_name="kubernetes")
    namespace = models.CharField(
        max_length=63,
        default=DEFAULT_NAMESPACE,
        validators=[NAMESPACE],
        help_text="Where SkyPilot makes its Pods.",
    )
    kubeconfig = models.CharField(
        max_length=500, blank=True, help_text="A file on the workers. Without one the queues are not read."
    )
    context = models.CharField(
        max_length=200, blank=True, help_text="In that file. Default: the context of the cluster's infra."
    )
    read_at = models.DateTimeField(null=True, editable=False)
    error = models.TextField(blank=True, editable=False)  # of the last reading

    class Meta:
        verbose_name = verbose_name_plural = "Kubernetes access"

    def __str__(self) -> str:
        return f"access to {self.cluster}"

    def clean(self) -> None:
        if self._state.adding and self.cluster_id:
            self.cluster.check_is_kubernetes()


class Standing(models.TextChoices):
    ADMITTED = "admitted"
    WAITING = "waiting"
    PREEMPTED = "preempted"


class Workload(models.Model):
    """One of Kueue's unfinished Workloads, as last read."""

    cluster = models.ForeignKey(Cluster, models.CASCADE, related_name="workloads", db_index=False)
    uid = models.CharField(max_length=100)
    name = models.CharField(max_length=253)
    job = models.ForeignKey(Job, models.CASCADE, null=True, related_name="workloads")
    queue = models.CharField(max_length=253)
    priority = models.IntegerField()
    priority_class = models.CharField(max_length=253, blank=True)
    gpus = models.PositiveBigIntegerField()
    standing = models.CharField(max_length=10, choices=Standing)
    reason = models.TextField(blank=True)  # a sentence on why it waits or was preempted
    created_at = models.DateTimeField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["cluster", "uid"], name="one_workload_per_uid")]

    def __str__(self) -> str:
        return self.name
