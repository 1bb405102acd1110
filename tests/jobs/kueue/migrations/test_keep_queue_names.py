from importlib import import_module

from django.db import connection
from django.db.migrations.loader import MigrationLoader

from gpuplatform.accounts.models import Team
from jobs.catalog.models import Cluster
from jobs.kueue.layout import cohorts_of
from jobs.kueue.models import Layout


def migrate():
    Layout.objects.all().delete()
    apps = MigrationLoader(connection).project_state(("kueue", "0002_layout")).apps
    import_module("jobs.kueue.migrations.0003_keep_queue_names").keep_todays_names(apps, None)


def queues(cluster, team):
    return [cohort.team_queue(team) for cohort in cohorts_of(cluster)]


def test_a_cluster_keeps_the_names_that_it_had(org):
    cluster = Cluster.objects.get(name="nebius-h200")
    migrate()
    assert queues(cluster, "search") == ["team-search", "team-search--l4"]

    cluster.routes = []
    cluster.gpu_types.filter(accelerator="H200").delete()
    Team.objects.filter(name="search").update(name="ranking")
    assert queues(cluster, "ranking") == ["team-search--l4"]


def test_a_cluster_that_had_only_quotas_keeps_its_queues(org):
    cluster = Cluster.objects.create(name="bare", infra="k8s/bare", kueue=True)
    for team, accelerator in [(org.search, "T4"), (org.search, "A10"), (org.vision, "T4")]:
        cluster.quotas.create(team=team, accelerator=accelerator, gpus=2)

    migrate()

    assert queues(cluster, "search") == ["team-search", "team-search--a10"]
    assert [cohort.gpus for cohort in cohorts_of(cluster)] == [4, 2]
