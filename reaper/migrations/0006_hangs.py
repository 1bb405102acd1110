from django.db import migrations, models


class Migration(migrations.Migration):

    dependencies = [
        ('reaper', '0005_jobs_that_predate_the_platform'),
    ]

    operations = [
        migrations.AddField(
            model_name='watch',
            name='hang_told_at',
            field=models.DateTimeField(null=True),
        ),
    ]
