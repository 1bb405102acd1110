from django.db import migrations, models


def number_slack_channels(apps, schema_editor):
    channels = apps.get_model("notifications", "Channel").objects.filter(kind="slack")
    for number, pk in enumerate(channels.order_by("pk").values_list("pk", flat=True), start=1):
        channels.filter(pk=pk).update(name=f"Unnamed {number}")


class Migration(migrations.Migration):
    dependencies = [("notifications", "0003_channel_plural")]

    operations = [
        migrations.AddField("channel", "name", models.CharField(blank=True, max_length=100)),
        migrations.RunPython(number_slack_channels, migrations.RunPython.noop),
    ]
