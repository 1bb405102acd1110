from importlib import import_module
from pathlib import Path

from django.apps import apps

from gpuplatform.notifications.models import Notification
from jobs import migrations
from jobs.models import Job
from tests.support.fake_backend import launched

[FILE] = Path(migrations.__file__).parent.glob("*_mask_stored_sentences.py")
migration = import_module(f"jobs.migrations.{FILE.stem}")


def test_sentences_that_were_stored_in_clear_are_masked(org, backend):
    job = launched(org.engineer, more="secrets: {TENANT: s3cr3t}\n")
    clear, masked = "/data/s3cr3t will be missing.", "/data/<hidden> will be missing."
    Job.objects.update(detail=clear, warnings=[clear], decisions=[{"policy": "placement", "message": clear}])
    job.events.update(message=clear)
    Notification.objects.create(key="ended", body=clear, job_id=job.pk)

    migration.mask_sentences(apps, None)

    job.refresh_from_db()
    assert (job.detail, job.warnings) == (masked, [masked])
    assert job.decisions == [{"policy": "placement", "message": masked}]
    assert {event.message for event in job.events.all()} == {Notification.objects.get().body} == {masked}
