"""The one way into the stored log, where output is masked."""

import time
from collections import deque
from datetime import timedelta

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from jobs.backends.base import LogBatch
from jobs.backends.run_log import STARTED_AGAIN
from jobs.logs import store, tracking
from jobs.models import Log, LogChunk

LEASE = timedelta(seconds=60)
SAVE_EVERY_SECONDS = 0.3


class LeaseLost(Exception):
    """Another reader, or the job's machine, has moved the log on."""


class Writer:
    """Saves a few times a second, and holds no more than would be kept."""

    def __init__(self, log: Log) -> None:
        self.log = log
        self.cursor, self.length = log.cursor, log.length
        self.head: list[LogChunk] = []
        self.tail: deque[LogChunk] = deque()
        self.progress = store.progress_of(log)
        self.tracked_runs = log.tracked_runs
        self.saved_at = 0.0

    def own_row(self) -> QuerySet[Log]:
        return Log.objects.filter(pk=self.log.pk, cursor=self.log.cursor, length=self.log.length)

    def add(self, batch: LogBatch) -> None:
        text = self.log.job.mask(batch.text).replace("\0", "")
        if self.progress and text.startswith(STARTED_AGAIN):
            text = f"{self.progress}\n{text}"  # It shows how far the lost attempt got.
        for chunk in store.split(self.log.job_id, self.length, text):
            part = self.head if chunk.start < store.HEAD else self.tail
            part.append(chunk)
        if batch.text or batch.progress:
            self.progress = self.log.job.mask(batch.progress).replace("\0", "")[: store.CHUNK]
        self.cursor, self.length = batch.cursor, self.length + len(text)
        self.tracked_runs = tracking.with_runs_in(text, self.tracked_runs, self.length)
        while self.tail and not store.is_kept(self.tail[0], self.length):
            self.tail.popleft()
        flooding = self.length - self.log.length > store.CHUNK * 16
        has_unsaved = self.cursor != self.log.cursor
        # A flooding or silent log is saved only often enough to renew the lease.
        interval = SAVE_EVERY_SECONDS if has_unsaved and not flooding else LEASE.seconds / 6
        if time.monotonic() - self.saved_at > interval or (has_unsaved and not batch.text):
            self.save()

    @transaction.atomic
    def save(self) -> None:
        lease = timezone.now() + LEASE
        read = {"cursor": self.cursor, "length": self.length, "tracked_runs": self.tracked_runs}
        if not self.own_row().update(**read, leased_until=lease):
            raise LeaseLost
        LogChunk.objects.filter(job_id=self.log.job_id, start=self.log.length).delete()
        progress = store.split(self.log.job_id, self.length, self.progress)
        LogChunk.objects.bulk_create([*self.head, *self.tail, *progress], batch_size=20)
        store.prune(self.log.job_id, self.length)
        self.log.cursor, self.log.length = self.cursor, self.length
        self.head.clear()
        self.tail.clear()
        self.saved_at = time.monotonic()
