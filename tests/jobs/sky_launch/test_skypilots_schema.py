"""Each key that the locked SkyPilot takes is handled, or refused on purpose. A new one fails here."""

import pytest
from sky.skylet.constants import OVERRIDEABLE_CONFIG_KEYS_IN_TASK
from sky.utils import schemas

from gpuplatform.accounts.orgfile.apply import apply_file
from jobs.sky_launch import read
from jobs.sky_launch.overrides import allowed_beside
from jobs.sky_launch.resources import GROUPS
from jobs.sky_launch.server_config import without_queues
from jobs.spec import schema
from tests.support import sky_tasks
from tests.support.kueue import answer, refusal, task

TASK_KEYS = set(schemas.get_task_schema()["properties"])
RESOURCE_KEYS = set(schemas.get_resources_schema()["properties"])
ON_MAIN = {"accelerators": {"H100": 1}}
TOPOLOGY = {"topology": "racks", "required_topology_level": "topology.kubernetes.io/zone"}


def test_the_admin_policy_knows_every_key():
    """SkyPilot writes `pool` under `service`, and drops `ephemeral_storage`, before it asks the policy."""
    assert TASK_KEYS - {*read._TASK_KEYS, *read._WHY_NOT} == {"pool"}
    assert RESOURCE_KEYS - {*read._RESOURCE_KEYS, *GROUPS} == {"ephemeral_storage"}


def test_the_submit_page_knows_every_key():
    refused = {*schema.NOT_RUN, *schema.NOT_ALLOWED}
    unknown = (TASK_KEYS - set(schema.SPEC)) | (RESOURCE_KEYS - set(schema.RESOURCES))
    assert {key for key in unknown - refused if not key.startswith("_")} == set()
    assert set(schemas.get_task_job_schema()["properties"]) == set(schema.JOB)


def test_the_generated_tasks_have_every_key_and_want_a_sample_for_a_new_one(monkeypatch):
    exercised = {key.removeprefix("resources.") for key, _ in sky_tasks.one_for_each_value().values()}
    assert exercised == (TASK_KEYS | RESOURCE_KEYS) - {"resources"}
    monkeypatch.delitem(sky_tasks.SAMPLES, "resources.local_disk")
    with pytest.raises(LookupError, match="local_disk"):
        sky_tasks.one_for_each_value()


def test_only_config_that_could_beat_a_policy_is_refused():
    allowed = allowed_beside({})
    refused = {
        ".".join(path)
        for path in OVERRIDEABLE_CONFIG_KEYS_IN_TASK
        if allowed.get(path[0]) is not True and path[-1] not in allowed.get(path[0], {})
    }
    of_kubernetes = ("custom_metadata", "dws", "enable_docker", "kueue", "quota")
    assert refused == {"ssh.custom_metadata", *(f"kubernetes.{key}" for key in of_kubernetes)}


def test_the_job_section_goes_back_as_it_came():
    job = {"wait_for_scheduling_timeout": "2h"}
    assert answer(task(job=job), kind="jobs.launch")["job"] == job


def kai(**keys):
    return {"kubernetes": {"kai": keys}}


@pytest.mark.parametrize(
    "config",
    [
        kai(queue="mine", preemptibility="preemptible", **TOPOLOGY),
        {"kubernetes": {"remote_identity": "NONE"}},
    ],
)
def test_what_no_policy_decides_on_a_cluster_is_the_tasks_to_choose(config):
    assert answer(task(ON_MAIN, config=config))["config"] == config


def test_a_kai_queue_cannot_replace_kueues_or_an_injected_one():
    assert "kai.queue is not allowed" in refusal(task(config=kai(queue="mine")))
    inject = "{config: {kubernetes: {kai: {queue: shared}}}}"
    apply_file(f"clusters: [{{name: main, infra: k8s/main, inject: {inject}}}]")
    assert "kai.queue is not allowed" in refusal(task(ON_MAIN, config=kai(queue="mine")))
    assert "kai.preemptibility" in refusal(task(ON_MAIN, config=kai(preemptibility="non-preemptible")))
    governed = answer(task(ON_MAIN, config=kai(**TOPOLOGY)))
    assert governed["config"] == kai(queue="shared", **TOPOLOGY)
    assert answer(governed)["config"] == governed["config"]


def test_a_kai_name_is_one_line():
    assert "kai.queue is not allowed" in refusal(task(ON_MAIN, config=kai(queue="mine\nkey: value")))


def test_controllers_stay_out_of_kai():
    assert without_queues(kai(queue="shared", **TOPOLOGY)) == {"kubernetes": {}}
