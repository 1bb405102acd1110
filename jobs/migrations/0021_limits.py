from django.db import migrations, models


class Migration(migrations.Migration):

    dependencies = [
        ('jobs', '0020_labels_of_stored_jobs'),
    ]

    operations = [
        migrations.AddField(
            model_name='job',
            name='max_cost',
            field=models.DecimalField(decimal_places=2, max_digits=12, null=True),
        ),
        migrations.AddField(
            model_name='job',
            name='max_duration',
            field=models.DurationField(null=True),
        ),
        migrations.AlterField(
            model_name='job',
            name='stop_reason',
            field=models.CharField(blank=True, choices=[('user', 'User'), ('idle', 'Idle'), ('budget', 'Budget'), ('lifetime', 'Lifetime'), ('limit', 'Limit'), ('leftover', 'Leftover')], max_length=10),
        ),
    ]
