from django.db import migrations, models
from django.db.models.functions import Upper


class Migration(migrations.Migration):
    dependencies = [("accounts", "0006_user_password_link_at")]

    operations = [
        migrations.AddIndex("user", models.Index(Upper("username"), name="username_iexact")),
        migrations.AddIndex("user", models.Index(Upper("email"), name="user_email_iexact")),
        migrations.AddIndex("team", models.Index(Upper("name"), name="team_name_iexact")),
        migrations.AddIndex("costowner", models.Index(Upper("name"), name="cost_owner_name_iexact")),
    ]
