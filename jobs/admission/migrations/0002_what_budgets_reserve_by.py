import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("accounts", "0010_gl_code"),
        ("admission", "0001_initial"),
    ]

    operations = [
        migrations.AddField(
            model_name="unseenlaunch",
            name="cost_owner",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="+",
                to="accounts.costowner",
            ),
        ),
        migrations.AddField(
            model_name="unseenlaunch",
            name="max_cost",
            field=models.DecimalField(decimal_places=2, max_digits=18, null=True),
        ),
        migrations.AddField(
            model_name="unseenlaunch",
            name="max_duration",
            field=models.DurationField(null=True),
        ),
        migrations.AddField(
            model_name="unseenlaunch",
            name="quoted_usd_per_hour",
            field=models.DecimalField(decimal_places=6, max_digits=16, null=True),
        ),
    ]
