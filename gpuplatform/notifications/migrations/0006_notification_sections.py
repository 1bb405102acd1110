from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("notifications", "0005_job_events")]

    operations = [
        migrations.AddField("notification", "sections", models.JSONField(db_default=[], default=list)),
    ]
