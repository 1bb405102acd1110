from django.db import migrations


def keep_todays_names(apps, schema_editor):
    """Until now the oldest GPU type had the plain queue names, or else the type of the oldest quota."""
    teams = {str(pk): name for pk, name in apps.get_model("accounts.Team").objects.values_list("pk", "name")}
    for cluster in apps.get_model("catalog.Cluster").objects.filter(infra__startswith="k8s/"):
        listed = list(cluster.gpu_types.order_by("id").values_list("accelerator", flat=True))
        in_quotas = list(cluster.quotas.order_by("id").values_list("accelerator", flat=True))
        if not listed and not cluster.routes:
            # A quota now needs a type that the cluster lists.
            for name in {name.upper(): name for name in in_quotas}.values():
                cluster.gpu_types.create(accelerator=name)
        if cluster.kueue or in_quotas:
            first = next(iter(listed + in_quotas), "").upper()
            apps.get_model("kueue.Layout").objects.create(
                cluster=cluster, first_accelerator=first, team_names=teams
            )


class Migration(migrations.Migration):
    dependencies = [("kueue", "0002_layout")]

    operations = [migrations.RunPython(keep_todays_names, migrations.RunPython.noop)]
