import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):

    dependencies = [
        ('jobs', '0005_jobs_that_predate_the_platform'),
        ('reaper', '0006_hangs'),
    ]

    operations = [
        migrations.CreateModel(
            name='UsageCurve',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('day', models.DateField()),
                ('step', models.PositiveSmallIntegerField()),
                ('start', models.BigIntegerField()),
                ('points', models.BinaryField()),
                ('job', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name='+', to='jobs.job')),
            ],
            options={
                'constraints': [models.UniqueConstraint(fields=('job', 'step', 'day'), name='one_curve_a_day')],
            },
        ),
    ]
