from django.db import migrations, models

FILL_FROM_PATH = """
UPDATE notifications_notification
SET job_id = split_part(path, '/', 3)::bigint
WHERE path ~ '^/jobs/[0-9]{1,18}/$'
"""


class Migration(migrations.Migration):
    dependencies = [("notifications", "0001_initial")]

    operations = [
        migrations.AddField("notification", "job_id", models.BigIntegerField(db_index=True, null=True)),
        migrations.RunSQL(FILL_FROM_PATH, migrations.RunSQL.noop),
    ]
