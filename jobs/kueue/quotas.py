"""What a change of a cluster means for its quotas, whether it came from a form or from a file."""

from django.db.models.functions import Upper

from jobs.catalog.models import Cluster
from jobs.kueue.layout import keep_queue_names
from jobs.kueue.models import gpu_names


def follow_gpu_types(cluster: Cluster) -> list[str]:
    """Delete the quotas of types that the cluster no longer has, and say which."""
    stray = cluster.quotas.alias(key=Upper("accelerator")).exclude(key__in=gpu_names(cluster))
    removed = [f"Removed the quota of {quota}." for quota in stray.order_by("id")]
    stray.delete()
    if cluster.kueue:
        keep_queue_names(cluster)
    return removed
