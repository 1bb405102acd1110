import django.contrib.postgres.fields
import django.db.models.deletion
import django.utils.timezone
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("accounts", "0008_former_name"),
        ("costs", "0007_sums_that_do_not_grow"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.AlterField(
            model_name="correction",
            name="author",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to=settings.AUTH_USER_MODEL,
            ),
        ),
        migrations.CreateModel(
            name="Import",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("file", models.CharField(max_length=300)),
                ("at", models.DateTimeField(default=django.utils.timezone.now)),
                ("jobs", models.PositiveIntegerField()),
                ("gpu_hours", models.DecimalField(decimal_places=6, max_digits=24)),
                ("total_usd", models.DecimalField(decimal_places=6, max_digits=24, null=True)),
                (
                    "new_team_ids",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.BigIntegerField(), default=list, size=None
                    ),
                ),
                (
                    "new_cost_owner_ids",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.BigIntegerField(), default=list, size=None
                    ),
                ),
                (
                    "state",
                    models.CharField(
                        choices=[("imported", "Imported"), ("undoing", "Undoing"), ("undone", "Undone")],
                        default="imported",
                        max_length=10,
                    ),
                ),
                ("undone_at", models.DateTimeField(null=True)),
                ("tries", models.PositiveSmallIntegerField(default=0)),
                (
                    "by",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "undone_by",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
        ),
        migrations.AddField(
            model_name="expiredusage",
            name="imported_in",
            field=models.ForeignKey(
                null=True, on_delete=django.db.models.deletion.PROTECT, related_name="+", to="costs.import"
            ),
        ),
        migrations.CreateModel(
            name="ImportUpload",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("file", models.CharField(max_length=300)),
                ("content", models.BinaryField()),
                ("options", models.JSONField(default=dict)),
                ("asked_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("reading", "Reading"),
                            ("ready", "Ready"),
                            ("refused", "Refused"),
                            ("importing", "Importing"),
                            ("imported", "Imported"),
                        ],
                        default="reading",
                        max_length=10,
                    ),
                ),
                ("tries", models.PositiveSmallIntegerField(default=0)),
                ("read_at", models.DateTimeField(null=True)),
                ("summary", models.JSONField(null=True)),
                ("problems", models.JSONField(default=list)),
                (
                    "booked_as",
                    models.OneToOneField(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="upload",
                        to="costs.import",
                    ),
                ),
                (
                    "by",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="ExpiredImportTotal",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("day", models.DateField()),
                ("usage_day", models.DateField()),
                ("reverses_day", models.DateField(null=True)),
                ("provider", models.CharField(max_length=100)),
                ("accelerator", models.CharField(max_length=60)),
                ("spot", models.BooleanField()),
                ("priced", models.BooleanField()),
                ("estimated", models.BooleanField()),
                ("seconds", models.BigIntegerField()),
                ("gpu_hours", models.DecimalField(decimal_places=6, max_digits=24)),
                ("usd", models.DecimalField(decimal_places=6, max_digits=24)),
                ("saved_usd", models.DecimalField(decimal_places=6, max_digits=24)),
                (
                    "cost_owner",
                    models.ForeignKey(
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="accounts.costowner",
                    ),
                ),
                (
                    "team",
                    models.ForeignKey(
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="accounts.team",
                    ),
                ),
                (
                    "imported_in",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="expired_totals",
                        to="costs.import",
                    ),
                ),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(
                        fields=(
                            "imported_in",
                            "day",
                            "usage_day",
                            "team",
                            "cost_owner",
                            "provider",
                            "accelerator",
                            "spot",
                            "priced",
                            "estimated",
                            "reverses_day",
                        ),
                        name="one_total_per_import",
                        nulls_distinct=False,
                    )
                ],
            },
        ),
    ]
