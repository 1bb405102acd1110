"""A thread for each destination that has deliveries due.

They are not the worker's threads, and hold no database connection while they wait. So any number of slow
receivers delay neither launches nor one another.
"""

import logging
import threading

from django.db import Error, connection
from django.db.models import Q

from gpuplatform.notifications.delivery import deliveries
from gpuplatform.notifications.models import Delivery

logger = logging.getLogger(__name__)

_database_slots = threading.Semaphore(2)


def start_due() -> list[threading.Thread]:
    threads = [threading.Thread(target=_drain, args=[first], daemon=True) for first in deliveries.claim()]
    for thread in threads:
        thread.start()
    return threads


def _drain(first: Delivery) -> None:
    claimed = [first]
    while claimed:
        delivery = claimed[0]
        result, this_try = deliveries.send(delivery)
        with _database_slots:
            try:
                deliveries.record(delivery, result, this_try)
                claimed = deliveries.claim(Q(channel=delivery.channel_id))
            except Error:
                logger.warning("The database is away, so %s is sent again when its lease ends.", delivery)
                return
            finally:
                connection.close()
