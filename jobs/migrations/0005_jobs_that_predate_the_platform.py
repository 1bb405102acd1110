import django.utils.timezone
from django.db import migrations, models
from django.db.models import F, Min


def mark_older_jobs(apps, schema_editor):
    """The first note on a discovered job tells when discovery began, or a later time, which errs safely."""
    cursors = apps.get_model("jobs", "DiscoveryCursor").objects
    cursors.update(connected_at=F("caught_up_at"))
    notes = apps.get_model("jobs", "JobEvent").objects.filter(job__origin="discovered", state="")
    connected_at = notes.aggregate(at=Min("at"))["at"]
    if connected_at is None:
        return
    cursors.filter(connected_at__gt=connected_at).update(connected_at=connected_at)
    discovered = apps.get_model("jobs", "Job").objects.filter(origin="discovered")
    discovered.filter(created_at__lt=connected_at).update(predates_platform=True)


class Migration(migrations.Migration):
    dependencies = [("jobs", "0004_plain_spec_layout")]

    operations = [
        migrations.AddField(
            model_name="job",
            name="predates_platform",
            field=models.BooleanField(db_default=False, default=False),
        ),
        migrations.AddField(
            model_name="discoverycursor",
            name="connected_at",
            field=models.DateTimeField(default=django.utils.timezone.now),
        ),
        migrations.AlterField(
            model_name="discoverycursor", name="caught_up_at", field=models.DateTimeField(null=True)
        ),
        migrations.RunPython(mark_older_jobs),
    ]
