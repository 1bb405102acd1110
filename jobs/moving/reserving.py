"""A leaving job counts at the dearer of its two places, so that no other takes the room that it needs."""

from dataclasses import asdict

from jobs.admission.amounts import Amount, most, of_offer, priced
from jobs.admission.models import Demand
from jobs.catalog.placement import Offer
from jobs.models import Job
from jobs.moving.models import Move


def reserve(move: Move, offer: Offer, demand: Amount) -> None:
    """For a locked job. Budgets go by its quote, and caps and approval by its demand."""
    job = move.job
    quoted = priced(job.gpus, job.quoted_usd_per_hour)
    own, _ = Demand.objects.get_or_create(job=job, defaults=asdict(quoted))
    move.quoted_usd_per_hour = job.quoted_usd_per_hour
    move.demand_gpus, move.demand_usd_per_hour = own.gpus, own.usd_per_hour
    move.save()
    Demand.objects.filter(job=job).update(**asdict(most([Amount(own.gpus, own.usd_per_hour), demand])))
    if of_offer(offer).usd_per_hour > quoted.usd_per_hour:
        Job.objects.filter(pk=job.pk).update(quoted_usd_per_hour=offer.usd_per_hour)


def release(move: Move) -> None:
    """For a locked job that stays after all."""
    if move.demand_gpus is not None:
        Demand.objects.filter(job=move.job_id).update(
            gpus=move.demand_gpus, usd_per_hour=move.demand_usd_per_hour
        )
        Job.objects.filter(pk=move.job_id).update(quoted_usd_per_hour=move.quoted_usd_per_hour)
