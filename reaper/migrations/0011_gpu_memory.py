from django.db import migrations, models


class Migration(migrations.Migration):

    dependencies = [
        ('reaper', '0010_replicas_and_failed_commands'),
    ]

    operations = [
        migrations.AddField(
            model_name='dailyuse',
            name='memory_seconds',
            field=models.FloatField(db_default=0, default=0),
        ),
        migrations.AddField(
            model_name='dailyuse',
            name='memory_size_mib',
            field=models.FloatField(null=True),
        ),
        migrations.AddField(
            model_name='dailyuse',
            name='peak_memory_mib',
            field=models.FloatField(null=True),
        ),
        migrations.AddField(
            model_name='readingblock',
            name='memory',
            field=models.BinaryField(db_default=b'', default=b''),
        ),
    ]
