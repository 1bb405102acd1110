import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):

    dependencies = [
        ('accounts', '0010_gl_code'),
        ('jobs', '0022_tracked_runs'),
        ('sweeps', '0001_initial'),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.AddField(
            model_name='job',
            name='point',
            field=models.PositiveSmallIntegerField(null=True),
        ),
        migrations.AddField(
            model_name='job',
            name='sweep',
            field=models.ForeignKey(db_index=False, null=True, on_delete=django.db.models.deletion.PROTECT, related_name='jobs', to='sweeps.sweep'),
        ),
        migrations.AddField(
            model_name='job',
            name='was_run_again',
            field=models.BooleanField(db_default=False, default=False),
        ),
        migrations.AddField(
            model_name='upload',
            name='sweep',
            field=models.ForeignKey(null=True, on_delete=django.db.models.deletion.CASCADE, related_name='uploads', to='sweeps.sweep'),
        ),
        migrations.AlterField(
            model_name='upload',
            name='job',
            field=models.ForeignKey(null=True, on_delete=django.db.models.deletion.CASCADE, related_name='+', to='jobs.job'),
        ),
        migrations.AddIndex(
            model_name='job',
            index=models.Index(condition=models.Q(('sweep__isnull', False)), fields=['sweep', 'id'], name='job_by_sweep'),
        ),
    ]
