from django.db import migrations
from django.db.models import Count, Min, Q, Sum


def list_earlier_imports(apps, schema_editor):
    """Imports took turns, and each posted its jobs just before it was audited. That tells whose a job is."""
    Import, Job = apps.get_model("costs", "Import"), apps.get_model("jobs", "Job")
    events = apps.get_model("accounts", "AuditEvent").objects.filter(action="history.import")
    unlisted = Job.objects.filter(origin="imported", import_id=None)
    for event in events.order_by("pk"):
        posted = unlisted.annotate(first=Min("entries__posted_at")).filter(first__lte=event.at)
        jobs = Job.objects.filter(pk__in=posted.values("pk"))
        sums = apps.get_model("costs", "Entry").objects.filter(job__in=jobs).aggregate(
            jobs=Count("job", distinct=True),
            gpu_hours=Sum("gpu_hours"),
            total_usd=Sum("usd", filter=Q(priced=True)),
        )
        if sums["jobs"]:
            record = Import.objects.create(file=event.target, by_id=event.actor_id, at=event.at, **sums)
            jobs.update(import_id=record.pk)


class Migration(migrations.Migration):
    dependencies = [("costs", "0008_imports"), ("jobs", "0015_imports")]

    operations = [migrations.RunPython(list_earlier_imports, migrations.RunPython.noop)]
