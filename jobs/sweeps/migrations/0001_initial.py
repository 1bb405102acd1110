import django.db.models.deletion
import django.utils.timezone
import gpuplatform.encryption
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):

    initial = True

    dependencies = [
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name='Sweep',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('name', models.CharField(max_length=200)),
                ('spec_text', gpuplatform.encryption.EncryptedTextField()),
                ('origin_key', models.CharField(blank=True, max_length=300)),
                ('created_at', models.DateTimeField(default=django.utils.timezone.now)),
                ('is_announced', models.BooleanField(default=False)),
                ('user', models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='+', to=settings.AUTH_USER_MODEL)),
            ],
            options={
                'indexes': [models.Index(condition=models.Q(('is_announced', False)), fields=['id'], name='sweep_to_announce')],
                'constraints': [models.UniqueConstraint(condition=models.Q(('origin_key', ''), _negated=True), fields=('origin_key',), name='one_sweep_per_origin_key')],
            },
        ),
    ]
