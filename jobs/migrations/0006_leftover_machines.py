from django.db import migrations, models

REASONS = ["user", "idle", "budget", "lifetime", "leftover"]


class Migration(migrations.Migration):
    dependencies = [("jobs", "0005_jobs_that_predate_the_platform")]

    operations = [
        migrations.AlterField(
            model_name="job",
            name="stop_reason",
            field=models.CharField(blank=True, choices=[(name, name.title()) for name in REASONS], max_length=10),
        ),
    ]
