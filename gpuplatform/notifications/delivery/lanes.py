"""A thread for each receiver with mail to get.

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

_database_turn = threading.Semaphore(2)


def start_due() -> list[threading.Thread]:
    threads = [threading.Thread(target=_drain, args=[first], daemon=True) for first in deliveries.claim()]
    for thread in threads:
        thread.start()
    return threads


def _drain(first: Delivery) -> None:
    following = [first]
    while following:
        delivery = following[0]
        answer, line = deliveries.send(delivery)
        with _database_turn:
            try:
                deliveries.record(delivery, answer, line)
                following = deliveries.claim(Q(channel=delivery.channel_id))
            except Error:
                logger.warning("The database is away, so %s is sent again when its lease ends.", delivery)
                return
            finally:
                connection.close()
