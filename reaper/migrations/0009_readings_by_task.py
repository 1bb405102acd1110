from django.db import migrations, models


def task():
    return models.ForeignKey("jobs.task", models.DO_NOTHING, null=True, related_name="+", db_index=False, db_constraint=False)


class Migration(migrations.Migration):
    dependencies = [("jobs", "0013_tasks"), ("reaper", "0008_machine_tokens")]

    operations = [
        migrations.AddField("readingblock", "task", task()),
        migrations.RemoveConstraint("readingblock", "one_block_an_hour"),
        migrations.AddConstraint(
            "readingblock",
            models.UniqueConstraint(
                fields=("job", "hour", "node", "gpus", "task"), nulls_distinct=False, name="one_block_an_hour"
            ),
        ),
        migrations.AddField("dailyuse", "task", task()),
        migrations.RemoveConstraint("dailyuse", "one_use_a_day"),
        migrations.AddConstraint(
            "dailyuse",
            models.UniqueConstraint(fields=("job", "day", "task"), nulls_distinct=False, name="one_use_a_day"),
        ),
    ]
