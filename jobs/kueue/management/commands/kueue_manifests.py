from argparse import ArgumentParser
from typing import Any

import yaml
from django.core.management.base import BaseCommand, CommandError

from gpuplatform.accounts.models import Team
from jobs.catalog.models import Cluster
from jobs.kueue.layout import cohorts_of, devices_of, namespace_of
from jobs.kueue.manifests import manifests

HEADER = """\
# Kueue objects of cluster {cluster}, for `kubectl apply -f -`.
# Kueue's own Configuration needs the `pod` integration, and exactly this strategy:
#   fairSharing: {{preemptionStrategies: [LessThanInitialShare]}}
"""


class Command(BaseCommand):
    help = "Print a cluster's Kueue objects, from the teams' quotas, for `kubectl apply`."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("cluster")

    def handle(self, *args: Any, **options: Any) -> None:
        clusters = {cluster.name: cluster for cluster in Cluster.objects.filter(kueue=True)}
        cluster = clusters.get(options["cluster"])
        if cluster is None:
            names = ", ".join(clusters)
            fix = f"Those that have: {names}." if names else "Set it in the organisation file."
            raise CommandError(f"No cluster '{options['cluster']}' has `kueue: true`. {fix}")
        cohorts = cohorts_of(cluster)
        if errors := [cohort.overbooking for cohort in cohorts if cohort.overbooking]:
            raise CommandError(" ".join(errors))
        for cohort in cohorts:
            if not cohort.gpus:
                self.stderr.write(f"No {cohort.accelerator} job can start: give it a quota or a GPU count.")
        teams = list(Team.objects.values_list("name", flat=True))
        objects = manifests(cohorts, teams, namespace_of(cluster), devices_of(cluster))
        self.stdout.write(HEADER.format(cluster=cluster) + yaml.safe_dump_all(objects, sort_keys=False))
