import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):

    dependencies = [
        ('notifications', '0002_notification_job_id'),
        ('reaper', '0003_underuse'),
    ]

    operations = [
        migrations.AddField(
            model_name='watch',
            name='warning',
            field=models.ForeignKey(null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='+', to='notifications.notification'),
        ),
        migrations.AddField(
            model_name='watch',
            name='warning_seen_at',
            field=models.DateTimeField(null=True),
        ),
        migrations.AlterField(
            model_name='watch',
            name='exemption',
            field=models.CharField(blank=True, choices=[('dev', 'Dev environment'), ('snoozed', 'Snoozed'), ('rule_off', 'The rule is off'), ('rule_warns', 'The rule only warns'), ('emergency', 'Emergency: only warned'), ('brake', 'Held by the brake'), ('unseen', 'Held: the warning has not reached its owner'), ('stale', 'Held: its state is out of date')], max_length=40),
        ),
    ]
