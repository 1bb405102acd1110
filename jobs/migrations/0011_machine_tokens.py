import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("jobs", "0010_teams_that_have_paid")]

    operations = [
        migrations.AddField(model_name="log", name="sent_at", field=models.DateTimeField(null=True)),
        migrations.CreateModel(
            name="TokenClaim",
            fields=[
                ("nonce", models.CharField(max_length=32, primary_key=True, serialize=False)),
                (
                    "job",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="+", to="jobs.job"
                    ),
                ),
            ],
        ),
    ]
