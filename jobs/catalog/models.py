from django.db import models


class Cluster(models.Model):
    """Machines of our own: Kubernetes, Slurm, or the local runner."""

    name = models.CharField(max_length=100, unique=True)
    infra = models.CharField(
        max_length=200, blank=True, help_text="SkyPilot's name: k8s/CONTEXT or slurm/NAME."
    )
    provider = models.CharField(
        max_length=100, blank=True, help_text="Who is paid. Default: the cluster's name."
    )
    kueue = models.BooleanField(default=False)

    class Meta:
        ordering = ["name"]

    def __str__(self) -> str:
        return self.name


class ClusterGpu(models.Model):
    """One GPU type of a cluster."""

    cluster = models.ForeignKey(Cluster, models.CASCADE, related_name="gpu_types")
    accelerator = models.CharField(max_length=60)
    usd_per_gpu_hour = models.DecimalField(max_digits=14, decimal_places=6, null=True, blank=True)
    count = models.PositiveIntegerField(null=True, blank=True, help_text="Default: the sum of the quotas.")

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["cluster", "accelerator"], name="one_rate_per_gpu_type")
        ]

    def __str__(self) -> str:
        return f"{self.accelerator} on {self.cluster}"
