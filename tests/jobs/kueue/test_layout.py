import yaml

from gpuplatform.accounts.changes.renaming import rename
from gpuplatform.accounts.models import Team
from gpuplatform.accounts.orgfile.apply import apply_file
from jobs.kueue.models import Quota
from tests.support.catalog import ruled, said, task_of
from tests.support.kueue import printed_manifests

WITHOUT_H200 = "clusters: [{name: nebius-h200, usd_per_gpu_hour: {L4: 0.5}, gpus: {}, routes: []}]"


def queues():
    printed = yaml.safe_load_all(printed_manifests())
    return {item["metadata"]["name"] for item in printed if item["kind"] == "ClusterQueue"}


def queue_of(user, resources):
    task = task_of(ruled(user, resources, "cloud: nebius-h200"))
    return task["config"]["kubernetes"]["kueue"]["local_queue_name"]


def test_a_removed_first_type_takes_its_queues_and_quotas_along_and_renames_no_other(org):
    changes = apply_file(WITHOUT_H200).changes

    assert queue_of(org.engineer, "{accelerators: L4}") == "team-search--l4"
    assert queues() == {
        f"{stem}--{kind}" for stem in ("emergency", "team-search", "team-vision") for kind in ("l4", "cpu")
    }
    assert list(Quota.objects.values_list("accelerator", flat=True)) == ["L4"]
    assert "Removed the quota of 8 H200 for search on nebius-h200." in changes


def test_a_type_that_comes_back_has_its_old_queues(org):
    before = queues()
    apply_file(WITHOUT_H200)
    apply_file("clusters: [{name: nebius-h200, gpus: {H200: 8}}]")
    assert queues() == before


def test_a_renamed_team_keeps_its_queues_and_a_new_team_of_its_old_name_gets_others(org):
    before = queues()
    rename(org.search, "ranking", org.admin)
    assert queues() == before

    Team.objects.create(name="search")

    assert len(queues() - before) == 3
    assert queue_of(org.engineer, "{accelerators: H200}") == "team-search"
    assert queue_of(org.engineer, "{cpus: 2}") == "team-search--cpu"


def test_the_queues_of_several_gpu_types_are_named_in_one_sentence(org):
    result = ruled(org.engineer, "{accelerators: [L4, H200]}", "cloud: nebius-h200")
    assert said(result, "kueue") == "On nebius-h200 it joins queue team-search--l4 or team-search."
