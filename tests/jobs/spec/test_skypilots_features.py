"""GPUs by memory, hooks, TPUs and volumes: placed on the real catalogs, and run past SkyPilot's optimizer."""

import json
import shutil
import subprocess
import sys

import pytest

from gpuplatform.accounts.orgfile.apply import apply_file
from jobs.catalog.prices.load import read_machines, store_machines
from jobs.catalog.rates import offer_at
from tests.support.catalog import CATALOGS, load_catalogs, offers_of, ruled, set_up_sites, task_of
from tests.support.needs import shared_data
from tests.support.offline_skypilot import environment

TPU = "{accelerators: tpu-v6e-8, accelerator_args: {runtime_version: v2-alpha-tpuv6e}}"
ON_AWS = "{accelerators: 'H100:8', infra: aws}"
SPECS = {
    "by memory": ("{accelerators: '80GB:8'}", ""),
    "hooks": (ON_AWS, "config: {hooks: [{run: ./save.sh, events: [preemption]}]}\n"),
    "tpu": (TPU, ""),
    "volumes": (ON_AWS, "volumes: {/mnt/ckpt: my-volume}\n"),
}
OPTIMIZER = """
import json, sys
from tests.support import offline_skypilot
sys.addaudithook(offline_skypilot.close_the_network)
import sky
from sky import global_user_state, models, optimizer
from sky.utils import status_lib

offline_skypilot.use_default_accounts()
place = {"cloud": "AWS", "region": None, "zone": None}
volume = models.VolumeConfig(name="my-volume", name_on_cloud="v", type="k8s-pvc", size="1", **place)
global_user_state.add_volume("my-volume", volume, status_lib.VolumeStatus.READY)
chosen = {}
for name, config in json.load(sys.stdin).items():
    dag = sky.Dag()
    dag.add(task := sky.Task.from_yaml_config(config))
    dag.resolve_and_validate_volumes()
    dag.validate()
    optimizer.Optimizer.optimize(dag, quiet=True)
    best = task.best_resources
    chosen[name] = {
        "gpus": best.accelerators,
        "usd": best.get_cost(3600),
        "hooks": [hook["run"] for hook in best.hooks or []],
        "tpu": best.accelerator_args,
        "volumes": [mount.volume_name for mount in task.volume_mounts or []],
    }
print(json.dumps(chosen))
"""


def test_a_tpu_goes_only_where_skypilot_has_tpus(org):
    set_up_sites("clusters: [{name: bare, infra: slurm/bare}]", "providers: [gcp, azure, bare]")
    result = ruled(org.engineer, TPU)
    assert [(offer.site, str(offer.usd_per_hour)) for offer in offers_of(result)] == [("gcp", "21.600000")]
    assert task_of(result)["resources"]["accelerator_args"] == {"runtime_version": "v2-alpha-tpuv6e"}


def test_a_tpu_node_is_unpriced_as_its_host_is_not_known(org):
    set_up_sites()
    result = ruled(org.engineer, "{accelerators: tpu-v6e-8, accelerator_args: {tpu_vm: false}}")
    assert [offer.usd_per_hour for offer in offers_of(result)] == [None]


def test_the_catalogs_placeholder_is_no_price_and_only_a_pinned_job_goes_there(org):
    set_up_sites()
    load_catalogs(gcp=CATALOGS["gcp"] + ",,,tpu-v6e-8,1,us-central2,us-central2-b,700.0,700.0\n")
    assert [offer.placement.region for offer in offers_of(ruled(org.engineer, TPU))] == ["us-central1"]
    [pinned] = offers_of(ruled(org.engineer, "{accelerators: tpu-v6e-8, infra: gcp/us-central2}"))
    assert (pinned.usd_per_hour, offer_at(pinned.placement).usd_per_hour) == (None, None)


@pytest.mark.slow
def test_skypilot_takes_each_task_at_our_price(org, tmp_path):
    catalogs = shutil.copytree(shared_data("catalog"), tmp_path / ".sky/catalogs/v8")
    for cloud in ("aws", "gcp"):
        store_machines(cloud, read_machines(cloud, (catalogs / cloud / "vms.csv").read_bytes()))
    apply_file("providers: [aws, gcp]\nvolumes: [{name: my-volume, site: aws, teams: [search]}]")
    results = {name: ruled(org.engineer, *spec) for name, spec in SPECS.items()}
    skypilot = subprocess.run(
        [sys.executable, "-c", OPTIMIZER],
        input=json.dumps({name: task_of(result) for name, result in results.items()}),
        env=environment(tmp_path),
        capture_output=True,
        text=True,
    )
    assert skypilot.returncode == 0, skypilot.stderr
    chosen = json.loads(skypilot.stdout.splitlines()[-1])
    for name, result in results.items():
        best = offers_of(result)[0]
        assert chosen[name]["gpus"] == {best.placement.accelerator: best.placement.gpus}, name
        assert chosen[name]["usd"] == pytest.approx(float(best.usd_per_hour), abs=0.001), name
    assert chosen["hooks"]["hooks"] == ["./save.sh"]
    assert chosen["tpu"]["tpu"] == {"runtime_version": "v2-alpha-tpuv6e"}
    assert chosen["volumes"]["volumes"] == ["my-volume"]
