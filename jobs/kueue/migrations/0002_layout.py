import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("kueue", "0001_initial")]

    operations = [
        migrations.CreateModel(
            name="Layout",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("first_accelerator", models.CharField(blank=True, max_length=60)),
                ("team_names", models.JSONField(default=dict)),
                ("printed_digest", models.CharField(blank=True, max_length=64)),
                ("printed_at", models.DateTimeField(null=True)),
                (
                    "cluster",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="layout",
                        to="catalog.cluster",
                    ),
                ),
            ],
        ),
    ]
