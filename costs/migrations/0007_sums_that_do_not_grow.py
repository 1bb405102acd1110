import django.db.models.deletion
from django.db import migrations, models
from django.db.models import F, Q

KEY = "day, usage_day, team_id, cost_owner_id, provider, accelerator, spot, priced, estimated, reverses_day"

SUM_MONTHS = f"""
INSERT INTO costs_monthlytotal ({KEY}, seconds, gpu_hours, usd, saved_usd)
SELECT date_trunc('month', day)::date, date_trunc('month', usage_day)::date,
       team_id, cost_owner_id, provider, accelerator, spot, priced, estimated, reverses_day,
       sum(seconds), sum(gpu_hours), sum(usd), sum(saved_usd)
FROM costs_dailytotal GROUP BY 1, 2, 3, 4, 5, 6, 7, 8, 9, 10
HAVING (sum(seconds), sum(gpu_hours), sum(usd), sum(saved_usd)) <> (0, 0, 0, 0)
"""
MARK_FAILED = """
UPDATE costs_costrecord SET failed = true WHERE job_id IN (SELECT id FROM jobs_job WHERE state = 'failed')
"""


def exact():
    return models.DecimalField(max_digits=24, decimal_places=6)


def reference(to):
    return models.ForeignKey(to, django.db.models.deletion.PROTECT, null=True, related_name="+", db_index=False)


class Migration(migrations.Migration):
    dependencies = [("costs", "0006_retention")]

    operations = [
        migrations.CreateModel(
            "MonthlyTotal",
            [
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("day", models.DateField()),
                ("usage_day", models.DateField()),
                ("reverses_day", models.DateField(null=True)),
                ("provider", models.CharField(max_length=100)),
                ("accelerator", models.CharField(max_length=60)),
                ("spot", models.BooleanField()),
                ("priced", models.BooleanField()),
                ("estimated", models.BooleanField()),
                ("seconds", models.BigIntegerField()),
                ("gpu_hours", exact()),
                ("usd", exact()),
                ("saved_usd", exact()),
                ("team", reference("accounts.team")),
                ("cost_owner", reference("accounts.costowner")),
            ],
        ),
        migrations.AddConstraint(
            "monthlytotal",
            models.UniqueConstraint(
                fields=KEY.replace("_id", "").split(", "), name="one_total_per_month", nulls_distinct=False
            ),
        ),
        migrations.AddIndex("monthlytotal", models.Index(fields=["team", "day"], name="monthly_total_by_team")),
        migrations.AddField("entry", "fingerprint", models.CharField(blank=True, db_default="", max_length=32)),
        migrations.AddField("costrecord", "failed", models.BooleanField(db_default=False)),
        migrations.AddField(
            "costrecord", "rated_usd", models.DecimalField(max_digits=36, decimal_places=12, null=True)
        ),
        migrations.AddField("costrecord", "longest_attempt_id", models.BigIntegerField(null=True)),
        migrations.AddField("costrecord", "longest_seconds", models.BigIntegerField(null=True)),
        migrations.AddIndex("costrecord", models.Index(F("usd").desc(nulls_last=True), name="record_by_cost")),
        migrations.AddIndex(
            "costrecord",
            models.Index(
                fields=["last_day", "first_day"], condition=Q(first_day__lt=F("last_day")), name="record_of_days"
            ),
        ),
        migrations.AddIndex(
            "costrecord",
            models.Index(
                fields=["last_day", "first_day"], include=["usd"], condition=Q(failed=True), name="record_failed"
            ),
        ),
        # No table can be altered later in the same transaction while its checks are pending.
        migrations.RunSQL(
            [SUM_MONTHS, MARK_FAILED, "SET CONSTRAINTS ALL IMMEDIATE", "SET CONSTRAINTS ALL DEFERRED"]
        ),
    ]
