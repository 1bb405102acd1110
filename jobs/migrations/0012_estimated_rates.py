from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("jobs", "0011_machine_tokens")]

    operations = [migrations.AddField("attempt", "rate_estimated", models.BooleanField(default=False))]
