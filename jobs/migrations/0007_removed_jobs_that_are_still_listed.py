from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("jobs", "0006_leftover_machines")]

    operations = [
        migrations.AddField(
            model_name="removedjob",
            name="still_listed",
            field=models.BooleanField(db_default=False, default=False),
        ),
    ]
