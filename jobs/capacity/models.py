from django.db import models

from jobs.catalog.models import Cluster


class Reading(models.Model):
    """A cluster's nodes as last read, so that no page waits for a cluster."""

    cluster = models.OneToOneField(Cluster, models.CASCADE, primary_key=True, related_name="capacity")
    infra = models.CharField(
        max_length=200, blank=True
    )  # what was read; the cluster's may have changed since
    read_at = models.DateTimeField(null=True)  # when the cluster was asked
    nodes = models.JSONField(default=list)  # See `jobs.backends.nodes`.
    held_outside = models.JSONField(default=dict)  # by GPU type in upper case: what no known job holds
    error = models.TextField(blank=True)  # of the last try

    def __str__(self) -> str:
        return f"capacity of {self.cluster}"
