from django.db import migrations, models

KEY = "day, usage_day, team_id, cost_owner_id, provider, accelerator, spot, priced, estimated, reverses_day"
TERMS = """job_id, attempt_id, team_id, cost_owner_id, user_id, username, usage_day,
           provider, accelerator, spot, priced, estimated, usd_per_gpu_hour"""

# Entries cannot change, so a reversal in an open month is cancelled and appended again with its mark.
# One that cancels a correction of an open month is marked together with that.
MARK_REVERSALS = f"""
WITH netted AS (
    SELECT *, is_open AND (sum(seconds) FILTER (WHERE is_open) OVER same_terms) <= 0 AS is_reversal,
           min(day) OVER same_terms AS first_day
    FROM (SELECT *, date_trunc('month', day)::date NOT IN (SELECT month FROM costs_statement) AS is_open
          FROM costs_entry WHERE job_id IN (SELECT job_id FROM costs_entry WHERE usage_day <> day)) entry
    WINDOW same_terms AS (PARTITION BY {TERMS})
), appended AS (
    INSERT INTO costs_entry (
        {TERMS}, day, reverses_day, seconds, gpu_hours, usd, saved_usd, running, correction_id, posted_at)
    SELECT {TERMS}, day, mark, sign * seconds, sign * gpu_hours, sign * usd, sign * saved_usd,
           false, correction_id, posted_at
    FROM netted, LATERAL (VALUES (-1, NULL::date), (1, first_day)) pair (sign, mark)
    WHERE is_reversal AND usage_day <> day AND attempt_id IS NOT NULL AND NOT running
    RETURNING *
)
INSERT INTO costs_dailytotal AS total ({KEY}, seconds, gpu_hours, usd, saved_usd)
SELECT {KEY}, sum(seconds), sum(gpu_hours), sum(usd), sum(saved_usd) FROM appended GROUP BY {KEY}
ON CONFLICT ON CONSTRAINT one_total_per_day DO UPDATE SET
    seconds = total.seconds + excluded.seconds, gpu_hours = total.gpu_hours + excluded.gpu_hours,
    usd = total.usd + excluded.usd, saved_usd = total.saved_usd + excluded.saved_usd
"""
DELETE_EMPTY = "DELETE FROM costs_dailytotal WHERE (seconds, gpu_hours, usd, saved_usd) = (0, 0, 0, 0)"


class Migration(migrations.Migration):
    dependencies = [("costs", "0003_payers_of_moved_jobs")]

    operations = [
        migrations.RemoveConstraint("dailytotal", "one_total_per_day"),
        migrations.AddField("dailytotal", "reverses_day", models.DateField(null=True)),
        migrations.AddField("entry", "reverses_day", models.DateField(null=True)),
        migrations.AddConstraint(
            "dailytotal",
            models.UniqueConstraint(
                fields=KEY.replace("_id", "").split(", "), name="one_total_per_day", nulls_distinct=False
            ),
        ),
        # No table can be altered later in the same transaction while its checks are pending.
        migrations.RunSQL(
            [MARK_REVERSALS, DELETE_EMPTY, "SET CONSTRAINTS ALL IMMEDIATE", "SET CONSTRAINTS ALL DEFERRED"]
        ),
    ]
