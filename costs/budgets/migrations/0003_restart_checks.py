import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("budgets", "0002_more_owners_and_years"),
        ("jobs", "0021_limits"),
    ]

    operations = [
        migrations.CreateModel(
            name="RestartCheck",
            fields=[
                (
                    "job",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="budget_check",
                        serialize=False,
                        to="jobs.job",
                    ),
                ),
                ("stop_at", models.DateTimeField(null=True)),
            ],
        ),
    ]
