"""The rate of a placement where a job really landed."""

from jobs.catalog.models import Cluster
from jobs.catalog.placement import LOCAL, Offer, Placement


def offer_at(placement: Placement) -> Offer:
    clusters = Cluster.objects.all()
    if placement.cloud == LOCAL:
        cluster = clusters.filter(name=LOCAL).first()
    else:
        cluster = clusters.filter(infra=f"{placement.cloud}/{placement.region}").first()
    if cluster is None:
        return Offer(placement, provider=placement.cloud)
    gpu = cluster.gpu_types.filter(accelerator__iexact=placement.accelerator).first()
    rate = None if gpu is None or gpu.usd_per_gpu_hour is None else gpu.usd_per_gpu_hour * placement.gpus
    return Offer(placement, cluster.provider or cluster.name, cluster.name, rate, rate)
