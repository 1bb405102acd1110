import django.db.models.deletion
from django.db import migrations, models


def remember_names(apps, schema_editor):
    """A team's name at closing is on the statement's lines, beside a cost owner that the totals give it."""
    NameAtClosing, DailyTotal = apps.get_model("costs.NameAtClosing"), apps.get_model("costs.DailyTotal")
    present = {
        model: dict(apps.get_model("accounts", model).objects.values_list("id", "name"))
        for model in ("team", "costowner")
    }
    for statement in apps.get_model("costs.Statement").objects.all():
        totals = DailyTotal.objects.filter(day__year=statement.month.year, day__month=statement.month.month)
        teams = dict(present["team"])
        for team_id, owner in totals.exclude(team=None).values_list("team", "cost_owner__name").distinct():
            stated = set(statement.lines.filter(cost_owner=owner).values_list("team", flat=True))
            if len(stated) == 1:
                teams[team_id] = stated.pop()
        NameAtClosing.objects.bulk_create(
            NameAtClosing(statement=statement, model=model, object_id=pk, name=name)
            for model, names in (present | {"team": teams}).items()
            for pk, name in names.items()
        )


class Migration(migrations.Migration):
    dependencies = [("costs", "0004_reversals")]

    operations = [
        migrations.CreateModel(
            name="NameAtClosing",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("model", models.CharField(max_length=20)),
                ("object_id", models.BigIntegerField()),
                ("name", models.CharField(max_length=200)),
                (
                    "statement",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="names",
                        to="costs.statement",
                    ),
                ),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(fields=("statement", "model", "object_id"), name="one_name_at_closing")
                ]
            },
        ),
        migrations.RunPython(remember_names, migrations.RunPython.noop),
    ]
