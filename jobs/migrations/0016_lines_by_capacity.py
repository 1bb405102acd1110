from django.db import migrations, models
from django.db.models.functions import Coalesce


class Migration(migrations.Migration):
    dependencies = [("jobs", "0015_imports")]

    operations = [
        migrations.RemoveIndex(model_name="job", name="queued_job_by_line"),
        migrations.AddIndex(
            model_name="job",
            index=models.Index(
                Coalesce("team_id", 0, output_field=models.BigIntegerField()),
                "priority",
                "backend",
                "kind",
                "site",
                "accelerator",
                "id",
                condition=models.Q(state="queued"),
                name="queued_job_by_line",
            ),
        ),
    ]
