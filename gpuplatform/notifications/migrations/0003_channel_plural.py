from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("notifications", "0002_notification_job_id")]

    operations = [
        migrations.AlterModelOptions("channel", {"verbose_name_plural": "webhooks or Slack channels"}),
    ]
