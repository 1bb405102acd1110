from django.db import migrations, models


class Migration(migrations.Migration):

    dependencies = [
        ('costs', '0012_invoices'),
    ]

    operations = [
        migrations.CreateModel(
            name='ClusterSize',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('cluster', models.CharField(max_length=100)),
                ('first_day', models.DateField()),
                ('counts', models.JSONField()),
                ('rates', models.JSONField()),
            ],
            options={
                'ordering': ['cluster', 'first_day'],
                'constraints': [models.UniqueConstraint(fields=('cluster', 'first_day'), name='one_size_a_day')],
            },
        ),
    ]
