"""The stored log: its beginning and its end are kept, and the middle of a very long one is left out."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import timedelta

from django.db.models import Q
from django.utils import timezone

from gpuplatform.core.tasks import enqueue_on_commit
from jobs.models import Job, Log, LogChunk

# In characters.
HEAD = 2_000_000
TAIL = 8_000_000
CHUNK = 64_000
PAGE = 200_000

WATCHED_FOR = timedelta(seconds=45)
SENDING_FOR = timedelta(seconds=15)
CONTENT_TYPE = "text/plain; charset=utf-8"


@dataclass(frozen=True)
class Excerpt:
    text: str
    end: int  # ask from here next time
    complete: bool  # nothing will follow
    progress: str = ""  # a line after the text that is still being redrawn


def split(job_id: int, start: int, text: str) -> Iterator[LogChunk]:
    """Chunks of whole lines. A line longer than a chunk is broken."""
    at = 0
    while at < len(text):
        end = text.rfind("\n", at, at + CHUNK) + 1 or at + CHUNK
        piece = text[at:end]
        yield LogChunk(job_id=job_id, start=start + at, text=piece)
        at += len(piece)


def progress_of(log: Log) -> str:
    """A line that is being redrawn is a chunk past the log's length, which the next output replaces."""
    chunks = LogChunk.objects.filter(job_id=log.job_id, start=log.length)
    return chunks.values_list("text", flat=True).first() or ""


def is_kept(chunk: LogChunk, length: int) -> bool:
    return chunk.start < HEAD or chunk.start >= length - TAIL


def prune(job_id: int, length: int) -> None:
    if length > HEAD + TAIL:
        LogChunk.objects.filter(job_id=job_id, start__gte=HEAD, start__lt=length - TAIL).delete()


def watch(job: Job) -> None:
    """Someone is looking, so the log is followed live."""
    if not job.remote_id:
        return
    now = timezone.now()
    Log.objects.get_or_create(job=job)
    expiring = Q(watched_at=None) | Q(watched_at__lt=now - WATCHED_FOR / 3)
    if Log.objects.filter(expiring, job=job, complete=False).update(watched_at=now):
        enqueue_on_commit("jobs.tasks.sweep")


def is_complete(job: Job) -> bool:
    return not job.is_live and (not job.remote_id or Log.objects.filter(job=job, complete=True).exists())


def excerpt(job: Job, after: int) -> Excerpt:
    """What came after `after`, or as much of its end as a page should show."""
    log = Log.objects.filter(job=job).first()
    if log is None:
        return Excerpt("", 0, is_complete(job))
    chunks = job.log_chunks.filter(start__gte=max(after, log.length - PAGE), start__lt=log.length)
    text = "".join(_render(job, iter(chunks.order_by("start")), after))
    progress = progress_of(log)
    return Excerpt(text, log.length, log.complete, progress and f"({job.name}) {progress}")


def whole(job: Job) -> Iterator[str]:
    return _render(job, job.log_chunks.order_by("start").iterator(chunk_size=20), 0)


def _render(job: Job, chunks: Iterable[LogChunk], at: int) -> Iterator[str]:
    prefix = f"({job.name}) "
    for chunk in chunks:
        if chunk.start > at:
            yield f"[{chunk.start - at:,} characters left out]\n"
        at = chunk.start + len(chunk.text)
        yield "".join(f"{prefix}{line}\n" for line in chunk.text.removesuffix("\n").split("\n"))
