from django.db import connection
from django.utils import timezone

from jobs import lifecycle
from jobs.lifecycle import future_times
from jobs.models import Job
from jobs.states import State
from tests.jobs.lifecycle.test_backlog import job_rows_read, queue


def test_a_burst_of_jobs_that_the_statistics_lack_is_read_only_a_few_times(db):
    queue(10, state=State.SUCCEEDED, observed_at=timezone.now())
    connection.cursor().execute("ANALYZE jobs_job")
    job_ids = [job.pk for job in queue(500, state=State.RUNNING, observed_at=timezone.now())]
    before, polled_at = job_rows_read(), timezone.now()
    lifecycle.confirm_unchanged(job_ids, polled_at)
    future_times.pull_back()
    assert job_rows_read() - before < 20 * 500
    assert Job.objects.filter(observed_at=polled_at).count() == 500
