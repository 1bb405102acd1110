from datetime import timedelta
from decimal import Decimal

from django.utils import timezone

from costs import ledger
from costs.budgets import usage
from costs.budgets.models import Budget
from gpuplatform.notifications.models import Event, Notification
from jobs.states import State
from tests.support.organisation import make_attempt, make_job


def make_budget(usd=1000, **fields):
    return Budget.objects.create(usd=Decimal(usd), **{"thresholds": [50, 90], **fields})


def spend(user, cost_owner, usd, name="train", start=None):
    """An hour's job that has just ended, posted."""
    job = make_job(user, cost_owner, State.SUCCEEDED, name=name)
    make_attempt(job, start or timezone.now() - timedelta(hours=1), 1, usd and str(usd))
    ledger.post([job.pk])
    return job


def standing_of(budget):
    return usage.statuses(Budget.objects.filter(pk=budget.pk).with_owners())[0]


def told(kind=Event.THRESHOLD):
    return list(Notification.objects.filter(kind=kind).order_by("id"))


def crossings():
    return [(message.data["threshold"], message.data["used_usd"]) for message in told()]


def readers(message):
    return {item.user.username for item in message.inbox_items.all()}
