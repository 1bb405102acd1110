from datetime import timedelta

import pytest

from costs.imports import storage, undoing, uploads, worker
from costs.models import Import, ImportUpload
from gpuplatform.accounts.orgfile.apply import apply_file
from jobs.models import Job
from tests.costs.imports.support import csv_of, imported, row


def previewed(by, *rows):
    upload = uploads.receive(csv_of(*rows), "usage.csv", by)
    return worked_on(upload)


def worked_on(upload):
    worker.work()
    upload.refresh_from_db()
    return upload


def confirmed(upload):
    uploads.confirm(upload, uploads.version(upload), upload.by)
    return worked_on(upload)


def test_nothing_is_booked_that_the_preview_did_not_show(org):
    upload = previewed(org.finance, row(provider="lab", accelerator="H100", usd_per_hour=""))
    apply_file("clusters: [{name: lab, infra: k8s/lab, usd_per_gpu_hour: {H100: 2}}]", None)
    assert (confirmed(upload).state, Job.objects.count()) == ("ready", 0)
    assert "Check the new preview" in upload.problems[0]["message"]
    assert (confirmed(upload).state, upload.booked_as.total_usd, upload.content) == ("imported", 32, b"")


def test_a_job_that_passes_retention_after_the_preview_is_imported_as_shown(org, time_machine):
    upload = previewed(org.finance, row(days_ago=89.5))
    time_machine.move_to(upload.read_at + timedelta(hours=20))
    assert confirmed(upload).booked_as.jobs == 1


def test_it_reports_each_step(org, monkeypatch):
    upload, seen = previewed(org.finance, row("1"), row("2")), []
    job = storage._job
    monkeypatch.setattr(
        storage, "_job", lambda *given: seen.append(worker.progress_of(upload)) or job(*given)
    )
    confirmed(upload)
    assert seen[0] == ("Storing jobs", 2, 2)
    assert worker.progress_of(upload) is None


@pytest.mark.parametrize(("failures", "state", "jobs"), [(2, "imported", 1), (3, "refused", 0)])
def test_a_file_is_tried_three_times(org, monkeypatch, failures, state, jobs):
    upload, store, divisors = previewed(org.finance, row()), storage.store, [1] + [0] * failures
    monkeypatch.setattr(storage, "store", lambda *given: (store(*given), 1 / divisors.pop()))
    assert (confirmed(upload).state, Job.objects.count(), Import.objects.count()) == (state, jobs, jobs)


def test_an_undo_that_keeps_failing_is_given_up(org, monkeypatch):
    record = undoing.request_undo(imported(row()).import_id, org.finance)
    monkeypatch.setattr(undoing, "audit", lambda *_, **__: 1 / 0)
    assert (worked_on(record).state, Job.objects.count(), worker.has_work()) == ("imported", 1, False)


def test_an_upload_is_kept_for_a_day_unless_it_waits_for_a_worker(org, time_machine):
    left = previewed(org.finance, row())
    waiting = uploads.receive(b"", "late.csv", org.finance)
    time_machine.move_to(left.asked_at + timedelta(hours=25))
    worker.forget_old_uploads()
    assert ImportUpload.objects.get() == waiting
