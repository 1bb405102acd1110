from django.db import migrations, models


class Migration(migrations.Migration):

    dependencies = [
        ('reaper', '0002_exemption'),
    ]

    operations = [
        migrations.AddField(
            model_name='watch',
            name='underuse_told_at',
            field=models.DateTimeField(null=True),
        ),
        migrations.AlterField(
            model_name='watch',
            name='condition',
            field=models.CharField(choices=[('idle', 'Idle'), ('underused', 'Underused'), ('partial', 'Partly used'), ('hung', 'Probably hung'), ('unknown', 'Unmonitored'), ('starting', 'Starting'), ('busy', 'Busy')], default='starting', max_length=10),
        ),
    ]
