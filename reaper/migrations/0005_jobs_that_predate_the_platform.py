from django.db import migrations, models


class Migration(migrations.Migration):

    dependencies = [
        ('reaper', '0004_warning_seen'),
    ]

    operations = [
        migrations.AlterField(
            model_name='watch',
            name='exemption',
            field=models.CharField(blank=True, choices=[('dev', 'Dev environment'), ('snoozed', 'Snoozed'), ('rule_off', 'The rule is off'), ('rule_warns', 'The rule only warns'), ('emergency', 'Emergency: only warned'), ('predates', 'Predates the platform: only warned'), ('brake', 'Held by the brake'), ('unseen', 'Held: the warning has not reached its owner'), ('stale', 'Held: its state is out of date')], max_length=40),
        ),
    ]
