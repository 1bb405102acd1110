from django.db import migrations, models


class Migration(migrations.Migration):

    dependencies = [
        ('jobs', '0021_limits'),
    ]

    operations = [
        migrations.AddField(
            model_name='log',
            name='tracked_runs',
            field=models.JSONField(db_default=[], default=list),
        ),
    ]
