from django.db import migrations, models

STATES = "queued launching provisioning running recovering stopping succeeded failed cancelled".split()


def paid_by(model):
    return models.ForeignKey(model, models.PROTECT, null=True, related_name="+")


class Migration(migrations.Migration):
    dependencies = [("accounts", "0005_mark_sample_data"), ("jobs", "0012_estimated_rates")]

    operations = [
        migrations.CreateModel(
            name="Task",
            fields=[
                (
                    "id",
                    models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID"),
                ),
                ("job", models.ForeignKey("jobs.job", models.CASCADE, related_name="tasks", db_index=False)),
                ("position", models.PositiveSmallIntegerField()),
                ("name", models.CharField(max_length=200)),
                (
                    "state",
                    models.CharField(
                        choices=[(state, state.title()) for state in STATES], default="queued", max_length=12
                    ),
                ),
                ("is_auxiliary", models.BooleanField(default=False)),
                ("team", paid_by("accounts.team")),
                ("cost_owner", paid_by("accounts.costowner")),
                ("owner_is_known", models.BooleanField(default=False)),
                ("remote_name", models.CharField(blank=True, max_length=200)),
                ("name_on_cloud", models.CharField(blank=True, max_length=200)),
            ],
            options={"ordering": ["job_id", "position"]},
        ),
        migrations.AddConstraint(
            model_name="task",
            constraint=models.UniqueConstraint(fields=("job", "position"), name="tasks_are_in_order"),
        ),
        migrations.AddField(
            model_name="attempt",
            name="task",
            field=models.ForeignKey(
                "jobs.task", models.CASCADE, null=True, related_name="attempts", db_index=False
            ),
        ),
        migrations.AddIndex(
            model_name="attempt",
            index=models.Index(condition=models.Q(task__isnull=False), fields=["task"], name="attempt_by_task"),
        ),
    ]
