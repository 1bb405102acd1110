import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("costs", "0005_names_at_closing")]

    operations = [
        migrations.CreateModel(
            name="RetentionNotice",
            fields=[
                (
                    "job",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="retention_notice",
                        serialize=False,
                        to="jobs.job",
                    ),
                ),
                ("at", models.DateTimeField(db_index=True)),
            ],
        ),
        migrations.CreateModel(
            name="ExpiredUsage",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("username", models.CharField(max_length=150)),
                ("usage_day", models.DateField(db_index=True)),
                ("priced", models.BooleanField()),
                ("seconds", models.BigIntegerField()),
                ("gpu_hours", models.DecimalField(decimal_places=6, max_digits=24)),
                ("usd", models.DecimalField(decimal_places=6, max_digits=24)),
                (
                    "user",
                    models.ForeignKey(
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
        ),
    ]
