from django.db import migrations, models

EXEMPTIONS = [
    ("dev", "Dev environment"),
    ("snoozed", "Snoozed"),
    ("rule_off", "The rule is off"),
    ("rule_warns", "The rule only warns"),
    ("emergency", "Emergency: only warned"),
    ("brake", "Held by the brake"),
    ("stale", "Held: its state is out of date"),
]


def to_codes(apps, schema_editor):
    for code, sentence in EXEMPTIONS:
        apps.get_model("reaper", "Watch").objects.filter(exemption=sentence).update(exemption=code)


def to_sentences(apps, schema_editor):
    for code, sentence in EXEMPTIONS:
        apps.get_model("reaper", "Watch").objects.filter(exemption=code).update(exemption=sentence)


class Migration(migrations.Migration):
    dependencies = [("reaper", "0001_initial")]

    operations = [
        migrations.RenameField("watch", "spared", "exemption"),
        migrations.AlterField(
            "watch", "exemption", models.CharField(blank=True, choices=EXEMPTIONS, max_length=40)
        ),
        migrations.RunPython(to_codes, to_sentences),
    ]
