from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("accounts", "0007_name_indexes")]

    operations = [
        migrations.CreateModel(
            "FormerName",
            [
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("kind", models.CharField(max_length=20)),
                ("row_id", models.BigIntegerField()),
                ("name", models.CharField(db_index=True, max_length=200)),
            ],
        ),
    ]
