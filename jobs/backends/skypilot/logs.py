"""Reads a job's log from a cursor. SkyPilot serves only the latest attempt's, always from its start."""

import time
from collections.abc import Callable, Generator
from contextlib import closing
from dataclasses import replace
from functools import partial

from jobs.backends.base import BackendError, LogBatch, Ref
from jobs.backends.run_log import CLUSTER_FAILURES, STARTED_AGAIN, Cursor, LogParser
from jobs.backends.skypilot import listings
from jobs.backends.skypilot.observations import has_ended
from jobs.backends.skypilot.server import CALL_SECONDS, Record, Server

FIELDS = ["job_id", "task_id", "job_name", "status", "recovery_count"]
BATCH_CHARACTERS = 512 * 1024
BATCH_SECONDS = 0.5
SECONDS_BETWEEN_POLLS = 2
POLLS_BETWEEN_LISTS = 15
CLUSTER_LOG_ENDED = 1  # as a cursor's task


def managed_log(server: Server, ref: Ref, cursor: Cursor, follow: bool) -> Generator[LogBatch, None, None]:
    job_id = int(ref.remote_id)
    while True:
        # The server starts a process for each list of jobs, so changes are looked for in the job's events.
        events = _events(server, job_id)
        tasks = listings.managed_jobs(server, FIELDS, wake=True, job_ids=[job_id]).get(job_id, [])
        if not tasks or not listings.is_job_of(ref, tasks[0]):
            return
        has_finished = all(map(has_ended, tasks))
        for task in tasks[cursor.task :]:
            # In any other state the server would hold the call until there is a log again.
            if not has_finished and task["status"] != "RUNNING":
                break
            recoveries = task["recovery_count"] or 0
            if (task["task_id"], recoveries) != (cursor.task, cursor.recoveries):
                cursor = replace(cursor, task=task["task_id"], recoveries=recoveries, lines=0)
                # Where the job prints marks, the parser tells of a new attempt.
                yield LogBatch(STARTED_AGAIN if recoveries and not cursor.copied else "", str(cursor))
            stream = server.stream("/jobs/logs", job_id=job_id, task=cursor.task, follow=follow)
            same_attempt = partial(_not_recovered, server, job_id, events)
            cursor, _ = yield from _read(stream, cursor, follow, same_attempt)
            if not has_finished:
                break
        if has_finished or not follow:
            return
        for _ in range(POLLS_BETWEEN_LISTS):
            yield LogBatch("", str(cursor))
            time.sleep(SECONDS_BETWEEN_POLLS)
            if _events(server, job_id) != events:
                break


def _events(server: Server, job_id: int) -> list[Record]:
    return list(server.call("/jobs/events", job_id=job_id, limit=20))


def _not_recovered(server: Server, job_id: int, earlier: list[Record]) -> bool:
    return all(event in earlier for event in _events(server, job_id) if event["new_status"] == "RECOVERING")


def cluster_log(
    server: Server, cluster: Record, cursor: Cursor, follow: bool
) -> Generator[LogBatch, None, None]:
    """The setup and run that the cluster was launched with. What is sent to it later is not copied."""
    stream = server.stream("/logs", **cluster, job_id=1, follow=follow)
    cursor, status = yield from _read(stream, cursor, follow, lambda: True)
    if status:
        cursor = replace(cursor, task=CLUSTER_LOG_ENDED)
        yield LogBatch("", str(cursor), failure=CLUSTER_FAILURES.get(status, ""))


def _read(
    stream: Generator[bytes, None, None], cursor: Cursor, follow: bool, same_attempt: Callable[[], bool]
) -> Generator[LogBatch, None, tuple[Cursor, str]]:
    """Returns how far it got, and the run's status if it has finished."""
    parser = LogParser(cursor.lines, cursor.copied)
    text, confirmed = "", False
    yielded_at = progressed_at = time.monotonic()
    with closing(stream):
        for chunk in stream:
            lines = parser.lines
            text += parser.feed(chunk)
            if parser.started and not confirmed:
                # A recovery since the job was listed would put another attempt's lines under this cursor.
                if not same_attempt():
                    return cursor, ""
                confirmed = True
            cursor = replace(cursor, lines=max(cursor.lines, parser.lines))
            cursor = cursor.counting(parser.mark, parser.lines)
            now = time.monotonic()
            if parser.lines > lines:
                progressed_at = now
            if len(text) >= BATCH_CHARACTERS or now - yielded_at >= BATCH_SECONDS:
                yield LogBatch(text, str(cursor), parser.progress)
                text, yielded_at = "", now
            if parser.superseded:
                break
            if not follow and now - progressed_at > CALL_SECONDS:
                raise BackendError("SkyPilot did not send the log in time.")
    yield LogBatch(text, str(cursor), parser.progress)
    return cursor, parser.final_status
