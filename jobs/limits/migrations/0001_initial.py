import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):

    initial = True

    dependencies = [
        ('accounts', '0010_gl_code'),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name='Limits',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('max_duration', models.DurationField(null=True)),
                ('default_duration', models.DurationField(null=True)),
                ('max_cost', models.DecimalField(decimal_places=2, max_digits=12, null=True)),
                ('default_cost', models.DecimalField(decimal_places=2, max_digits=12, null=True)),
                ('approval_over_usd_per_hour', models.DecimalField(decimal_places=6, max_digits=14, null=True)),
                ('max_gpus', models.DecimalField(decimal_places=4, max_digits=12, null=True)),
                ('max_usd_per_hour', models.DecimalField(decimal_places=6, max_digits=14, null=True)),
                ('team', models.OneToOneField(null=True, on_delete=django.db.models.deletion.CASCADE, related_name='limits', to='accounts.team')),
                ('user', models.OneToOneField(null=True, on_delete=django.db.models.deletion.CASCADE, related_name='limits', to=settings.AUTH_USER_MODEL)),
            ],
            options={
                'verbose_name_plural': 'limits',
                'constraints': [models.CheckConstraint(condition=models.Q(('team', None), ('user', None), _connector='OR'), name='limits_of_team_or_user'), models.UniqueConstraint(models.Value(1), condition=models.Q(('team', None), ('user', None)), name='one_row_of_organisation_limits')],
            },
        ),
    ]
