"""The organisation file's `teams.gpu_quota` and `clusters.kubernetes`."""

import re
from typing import Any

from rest_framework import serializers

from gpuplatform.accounts.models import Team
from gpuplatform.accounts.orgfile.section import Run, Section
from gpuplatform.formats.yamlschema import Path
from jobs.catalog.models import MAX_GPUS, NAME, Cluster, ClusterGpu
from jobs.kueue.layout import cohorts_of
from jobs.kueue.models import KubernetesAccess, Quota, unknown_gpu_error
from jobs.kueue.quotas import follow_gpu_types


class QuotaSection(Section):
    """The value is the team's whole quota: what it leaves out goes."""

    key = "teams.gpu_quota"
    field = serializers.DictField(
        child=serializers.DictField(child=serializers.IntegerField(min_value=0, max_value=MAX_GPUS))
    )

    def __init__(self) -> None:
        self.written_at: dict[tuple[int, str], Path] = {}
        self.untyped: set[int] = set()  # clusters that name no GPU type, and so take them from the quotas

    def apply(self, value: dict[str, dict[str, int]], run: Run) -> None:
        team = Team.objects.get(name=run.parent["name"])
        kept = []
        for cluster_name, quotas in value.items():
            if cluster := run.find(Cluster, cluster_name, cluster_name):
                kept += [self._set(team, cluster, name, gpus, run) for name, gpus in quotas.items()]
        for dropped in team.quotas.exclude(pk__in=[quota.pk for quota in kept if quota]):
            run.changed(f"Removed the quota of {dropped}.")
            dropped.delete()

    def _set(self, team: Team, cluster: Cluster, accelerator: str, gpus: int, run: Run) -> Quota | None:
        at = (cluster.name, accelerator)
        if not cluster.gpu_types.exists() and not cluster.routes:
            self.untyped.add(cluster.pk)
        gpu = cluster.gpu_types.filter(accelerator__iexact=accelerator).first()
        is_valid_name = re.match(NAME.regex, accelerator) and len(accelerator) <= 60
        if not gpu and cluster.pk in self.untyped and is_valid_name:
            gpu_type = {"cluster": cluster, "accelerator": accelerator}
            gpu = run.upsert(ClusterGpu, f"{accelerator} on {cluster}", gpu_type)
        if error := unknown_gpu_error(cluster, accelerator):
            run.problem(error, *at, code="unknown_name")
            return None
        label = f"the {accelerator.upper()} quota of team {team} on {cluster}"
        if not run.once(label.replace("the", "The", 1), *at):
            return None
        self.written_at[cluster.pk, accelerator.upper()] = (*run.path, *at)
        held = team.quotas.filter(cluster=cluster, accelerator__iexact=accelerator).first()
        known = held or gpu
        lookup = {
            "team": team,
            "cluster": cluster,
            "accelerator": known.accelerator if known else accelerator,
        }
        return run.upsert(Quota, label, lookup, gpus=gpus)

    def finish(self, run: Run) -> None:
        for cluster in Cluster.objects.all():
            for sentence in follow_gpu_types(cluster):
                run.changed(sentence)
            for cohort in cohorts_of(cluster):
                if error := cohort.overbooking:
                    at = self.written_at.get((cluster.pk, cohort.accelerator.upper()), ("clusters",))
                    run.problem(f"On {cluster}: {error}", *at, code="overbooked")


class AccessItem(serializers.ModelSerializer[KubernetesAccess]):
    class Meta:
        model = KubernetesAccess
        fields = ["namespace", "kubeconfig", "context"]


class AccessSection(Section):
    key = "clusters.kubernetes"
    field = AccessItem()

    def apply(self, value: dict[str, Any], run: Run) -> None:
        if cluster := Cluster.objects.filter(name=run.parent["name"]).first():
            if not hasattr(cluster, "kubernetes"):
                with run.reporting():
                    cluster.check_is_kubernetes()
            run.upsert(KubernetesAccess, f"the Kubernetes access to {cluster}", {"cluster": cluster}, **value)
