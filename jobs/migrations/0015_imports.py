from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("accounts", "0008_former_name"),
        ("jobs", "0014_tasks_of_stored_jobs"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.AddField(
            model_name="job",
            name="import_id",
            field=models.BigIntegerField(null=True),
        ),
        migrations.AddField(
            model_name="removedjob",
            name="import_id",
            field=models.BigIntegerField(null=True),
        ),
        migrations.AlterField(
            model_name="job",
            name="origin",
            field=models.CharField(
                choices=[
                    ("submitted", "Submitted"),
                    ("discovered", "Discovered"),
                    ("imported", "Imported"),
                    ("undone", "Undone"),
                    ("sample", "Sample"),
                ],
                default="submitted",
                max_length=10,
            ),
        ),
        migrations.AddIndex(
            model_name="job",
            index=models.Index(
                condition=models.Q(("import_id__isnull", False)), fields=["import_id"], name="job_by_import"
            ),
        ),
    ]
