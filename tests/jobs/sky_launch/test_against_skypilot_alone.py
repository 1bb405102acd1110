"""A task that SkyPilot's own validation and optimizer accept is still accepted after our policy."""

import json
import os
import shutil
import subprocess
import sys
from collections import defaultdict
from random import Random

import pandas
import pytest
import yaml

from gpuplatform.accounts.orgfile.apply import apply_file
from jobs.catalog.placement import PRICED_CLOUDS
from jobs.catalog.prices.load import read_machines, store_machines
from tests.support import sky_tasks
from tests.support.kueue import labelled, post
from tests.support.needs import ROOT, program, shared_data, unavailable
from tests.support.offline_skypilot import environment

pytestmark = pytest.mark.slow

HARD_CASES = {
    "opt-in region": "resources: {accelerators: 'A10G:4'}",
    "image by region": "resources: {infra: aws, accelerators: T4, image_id: {us-west-2: ami-1}}",
    "local disk": "resources: {accelerators: T4, local_disk: 'nvme:400+'}",
    "memory for each CPU": "resources: {cpus: 8, memory: 8x}",
    "fast network": "resources: {accelerators: 'H100:8', network_tier: best}",
    "volume": "{resources: {accelerators: L4}, volumes: {/data: data}}",
    "TPU node": """
        resources: {instance_type: n1-highmem-8, accelerators: tpu-v2-8, accelerator_args: {tpu_vm: false}}
    """,
    "pool": "{resources: {accelerators: L4}, pool: {workers: 2}}",
    "spot placer": """
        resources: {accelerators: L4, use_spot: true, ports: 80, infra: gcp}
        service: {readiness_probe: /, replica_policy: {min_replicas: 1, spot_placer: dynamic_fallback}}
    """,
    "pipeline": "name: p\n---\n{name: a, resources: {priority: 500}}\n---\n{name: b}",
    "job group": (
        "{name: g, execution: parallel}\n---\n{name: helper, resources: {cpus: 2+}}\n"
        "---\n{name: trainer, resources: {accelerators: 'A100:8'}}"
    ),
}
# What we refuse on purpose. docs/sky-launch.md, docs/policies.md and docs/spec.md give the reasons.
DOCUMENTED_REFUSALS = (
    "is sure to stay within",  # SkyPilot may exceed max_hourly_cost
    "event_callback is not allowed",
    "Only a lead",
)


def extend_aws(path):
    """The cheapest region needs an opt-in that the account lacks. Only large machines have local disks."""
    machines = pandas.read_csv(path)
    disk = {"LocalDiskType": "ssd", "NVMeSupported": True, "LocalDiskSize": 900.0, "LocalDiskCount": 1}
    machines = pandas.concat([machines.query("vCPUs < 32"), machines.query("vCPUs >= 32").assign(**disk)])
    cheapest = machines.query("Region == 'us-east-1'").assign(Region="me-central-1", Price=0.01)
    pandas.concat([machines, cheapest]).to_csv(path, index=False)


@pytest.fixture
def compare(tmp_path):
    if os.geteuid():
        unavailable("needs root, for a network namespace")
    catalogs = shutil.copytree(shared_data("catalog"), tmp_path / ".sky/catalogs/v8")
    extend_aws(catalogs / "aws/vms.csv")
    for cloud in PRICED_CLOUDS:
        store_machines(cloud, read_machines(cloud, (catalogs / cloud / "vms.csv").read_bytes()))
    apply_file(f"providers: [{', '.join(PRICED_CLOUDS)}]")
    env = environment(tmp_path) | {"SKYPILOT_USER": "eng1"}
    command = [program("unshare"), "--net", sys.executable, "-P", ROOT / "tests/rigs/sky_verdicts.py"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, env=env, text=True, **pipes) as skypilot:

        def verdicts(text):
            print(json.dumps(labelled(text)), file=skypilot.stdin, flush=True)
            while "call" in (message := json.loads(skypilot.stdout.readline())):
                reply = post(message["call"])
                print(json.dumps([reply.status_code, reply.text]), file=skypilot.stdin, flush=True)
            return message

        yield lambda texts: {name: verdicts(text) for name, text in texts.items()}


def broken(results):
    governed = {name: each["governed"] for name, each in results.items() if each["governed"]}
    return {
        name: verdict
        for name, verdict in governed.items()
        if "machines" not in verdict
        and not any(reason in verdict.get("refused", "") for reason in DOCUMENTED_REFUSALS)
    }


def accepted(results):
    count = sum(bool(each["governed"]) for each in results.values())
    print(f"SkyPilot alone accepts {count} of {len(results)}.")
    return count


def test_constraints_that_are_easy_to_break(compare):
    results = compare(HARD_CASES)
    assert {name: each["alone"] for name, each in results.items() if not each["governed"]} == {}
    assert broken(results) == {}
    machines = {name: each["governed"]["machines"] for name, each in results.items()}
    assert machines["memory for each CPU"] == results["memory for each CPU"]["alone"]["machines"]
    assert machines["volume"][0].startswith("gcp/europe-west4/")
    assert len({machine.rpartition("/")[0] for machine in machines["job group"]}) == 1


@pytest.mark.thorough
def test_public_task_files(compare):
    results = compare({path.name: path.read_text() for path in shared_data("specs").glob("*.y*ml")})
    assert broken(results) == {}
    assert accepted(results) >= 50  # The rest need other clouds, credentials or machines.


@pytest.mark.thorough
def test_tasks_generated_from_the_schema(compare):
    """First each value of each key by itself, and then mixtures of those that SkyPilot accepts."""
    singles = sky_tasks.one_for_each_value()
    results = compare({name: yaml.safe_dump(task) for name, (_, task) in singles.items()})
    sound = defaultdict(list)
    for name, (key, task) in singles.items():
        if results[name]["governed"]:
            sound[key].append(task)
    never_accepted = {name: results[name]["alone"] for name, (key, _) in singles.items() if key not in sound}

    random = Random(1)
    keys = [key for key in sound if key != "event_callback"]
    mixtures = (
        sky_tasks.merged(random.choice(sound[key]) for key in random.sample(keys, 4)) for _ in range(150)
    )
    results |= compare({str(task): yaml.safe_dump(task) for task in mixtures})
    assert accepted(results) >= len(results) / 2
    assert broken(results) == {}
    assert never_accepted == {}
