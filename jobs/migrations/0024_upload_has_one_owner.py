from django.db import migrations, models


class Migration(migrations.Migration):

    dependencies = [
        ('jobs', '0023_sweeps'),
        ('sweeps', '0001_initial'),
    ]

    operations = [
        migrations.AddConstraint(
            model_name='upload',
            constraint=models.CheckConstraint(condition=models.Q(('job', None), ('sweep', None), _connector='XOR'), name='upload_has_one_owner'),
        ),
    ]
