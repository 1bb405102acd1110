import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("accounts", "0010_gl_code"),
        ("budgets", "0001_initial"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.RemoveConstraint(
            model_name="budget",
            name="budget_has_one_owner",
        ),
        migrations.RemoveConstraint(
            model_name="budget",
            name="one_budget_per_period",
        ),
        migrations.AddField(
            model_name="budget",
            name="cost_owner",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="budgets",
                to="accounts.costowner",
            ),
        ),
        migrations.AddField(
            model_name="budget",
            name="organisation",
            field=models.BooleanField(db_default=False, default=False),
        ),
        migrations.AlterField(
            model_name="alert",
            name="period",
            field=models.CharField(
                choices=[("week", "Week"), ("month", "Month"), ("quarter", "Quarter"), ("year", "Year")],
                max_length=10,
            ),
        ),
        migrations.AlterField(
            model_name="budget",
            name="period",
            field=models.CharField(
                choices=[("week", "Week"), ("month", "Month"), ("quarter", "Quarter"), ("year", "Year")],
                default="month",
                max_length=10,
            ),
        ),
        migrations.AddConstraint(
            model_name="budget",
            constraint=models.CheckConstraint(
                condition=models.Q(
                    models.Q(
                        ("cost_owner", None), ("organisation", False), ("team__isnull", False), ("user", None)
                    ),
                    models.Q(
                        ("cost_owner", None), ("organisation", False), ("team", None), ("user__isnull", False)
                    ),
                    models.Q(
                        ("cost_owner__isnull", False), ("organisation", False), ("team", None), ("user", None)
                    ),
                    models.Q(("cost_owner", None), ("organisation", True), ("team", None), ("user", None)),
                    _connector="OR",
                ),
                name="budget_has_one_owner",
            ),
        ),
        migrations.AddConstraint(
            model_name="budget",
            constraint=models.UniqueConstraint(
                fields=("team", "user", "cost_owner", "period"),
                name="one_budget_per_period",
                nulls_distinct=False,
            ),
        ),
    ]
