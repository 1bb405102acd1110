from uuid import uuid4

from gpuplatform.accounts.changes.tier import change_tier
from gpuplatform.notifications.models import Channel
from gpuplatform.notifications.outbox import notify
from tests.support.receivers import SECRET


def make_webhook(url, **fields):
    change_tier("scale", None)
    return Channel.objects.create(kind="webhook", url=url, secret=SECRET, **fields)


def tell(*to, **changes):
    message = {"kind": "budget.threshold_reached", "title": "Half is gone", "body": "Look.", "path": "/jobs/"}
    return notify(to=to, **{"key": str(uuid4()), **message, **changes})
