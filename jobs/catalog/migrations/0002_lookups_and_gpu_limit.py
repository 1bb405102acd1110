import django.core.validators
import django.db.models.functions.text
from django.db import migrations, models


class Migration(migrations.Migration):

    dependencies = [
        ('catalog', '0001_initial'),
    ]

    operations = [
        migrations.AlterField(
            model_name='clustergpu',
            name='count',
            field=models.PositiveIntegerField(blank=True, help_text='Default: the sum of the quotas.', null=True, validators=[django.core.validators.MaxValueValidator(1000000)]),
        ),
        migrations.AddIndex(
            model_name='dataset',
            index=models.Index(django.db.models.functions.text.Upper('name'), name='dataset_name_iexact'),
        ),
        migrations.AddIndex(
            model_name='replica',
            index=models.Index(fields=['address'], name='replica_by_address'),
        ),
    ]
