"""The claims of samplers' tokens move to the jobs app, whose own tokens need them too."""

from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("reaper", "0007_usage_curves"), ("jobs", "0011_machine_tokens")]

    operations = [
        migrations.RunSQL(
            "INSERT INTO jobs_tokenclaim (nonce, job_id) SELECT nonce, job_id FROM reaper_samplerclaim;"
            "SET CONSTRAINTS ALL IMMEDIATE",
            migrations.RunSQL.noop,
        ),
        migrations.DeleteModel(name="SamplerClaim"),
    ]
