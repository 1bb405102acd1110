from argparse import ArgumentParser
from textwrap import indent
from typing import Any

import yaml
from django.core.management.base import BaseCommand, CommandError

from jobs.catalog.models import Cluster
from jobs.kueue.applying import apply_command, manifests_to_print, obstacles
from jobs.kueue.layout import cohorts_of

HEADER = """\
# Kueue objects of cluster {cluster}. Apply them with:
{command}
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
        if errors := obstacles(cluster):
            raise CommandError(" ".join(errors))
        for cohort in cohorts_of(cluster):
            if not cohort.gpus:
                self.stderr.write(f"No {cohort.accelerator} job can start: give it a quota or a GPU count.")
        header = HEADER.format(cluster=cluster, command=indent(apply_command(cluster), "#   "))
        self.stdout.write(header + yaml.safe_dump_all(manifests_to_print(cluster), sort_keys=False))
