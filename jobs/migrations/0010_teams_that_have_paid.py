from django.contrib.postgres.fields import ArrayField
from django.contrib.postgres.indexes import GinIndex
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("jobs", "0009_index_the_backlog")]

    operations = [
        migrations.AddField(
            model_name="job",
            name="payer_ids",
            field=ArrayField(models.BigIntegerField(null=True), null=True, size=None),
        ),
        migrations.AddIndex(
            model_name="job",
            index=GinIndex(condition=models.Q(payer_ids__isnull=False), fields=["payer_ids"], name="job_by_payer"),
        ),
    ]
