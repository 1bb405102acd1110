"""Takes a job's secrets out of the sentences that the first release stored about it."""

from django.core.exceptions import ImproperlyConfigured
from django.db import migrations, models
from django.db.models.functions import Cast

from gpuplatform.encryption import decrypt
from jobs.spec.masking import masker_for_text


def mask_sentences(apps, schema_editor):
    jobs = apps.get_model("jobs", "Job").objects
    events = apps.get_model("jobs", "JobEvent").objects
    notifications = apps.get_model("notifications", "Notification").objects
    stored = jobs.exclude(spec_text="").only("detail", "warnings", "decisions")
    for job in stored.annotate(ciphertext=Cast("spec_text", models.TextField())).iterator(chunk_size=200):
        try:
            mask = masker_for_text(decrypt(job.ciphertext.encode()).decode())
        except ImproperlyConfigured:
            continue  # A lost key must not block the upgrade. `doctor` reports it.
        if not mask.needles:
            continue
        jobs.filter(pk=job.pk).update(
            detail=mask(job.detail),
            warnings=[mask(warning) for warning in job.warnings],
            decisions=[{**decision, "message": mask(decision["message"])} for decision in job.decisions],
        )
        mask_column(events.filter(job_id=job.pk), "message", mask)
        mask_column(notifications.filter(job_id=job.pk), "body", mask)


def mask_column(rows, column, mask):
    for pk, text in rows.values_list("pk", column):
        if mask(text) != text:
            rows.filter(pk=pk).update(**{column: mask(text)})


class Migration(migrations.Migration):
    dependencies = [
        ("jobs", "0007_removed_jobs_that_are_still_listed"),
        ("notifications", "0002_notification_job_id"),
    ]

    operations = [migrations.RunPython(mask_sentences, migrations.RunPython.noop)]
