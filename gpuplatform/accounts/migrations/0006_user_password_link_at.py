from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("accounts", "0005_mark_sample_data")]

    operations = [
        migrations.AddField("user", "password_link_at", models.DateTimeField(editable=False, null=True)),
    ]
