"""Says whether SkyPilot would run each task file on its input, without our policy and then with it.

The policy and plugin are the real ones. Their calls go out on this program's output, and are answered on its
input. Only what asks a cloud's account is replaced. Run it with no network, and the catalogs in HOME.
"""

import json
import logging
import os
import sys

import sky
from sky import exceptions, global_user_state, models, optimizer
from sky.serve import serve_utils
from sky.server.requests.request_names import AdminPolicyRequestName
from sky.utils import admin_policy_utils, dag_utils, status_lib

from jobs.sky_launch import admin_policy
from tests.support.offline_skypilot import use_default_accounts

OPT_IN_REGION = "me-central-1"


def tell(**message):
    print(json.dumps(message), file=replies, flush=True)


def ask_the_platform(call):
    tell(call=json.dumps(call))
    status, text = json.loads(sys.stdin.readline())
    if status != 200:
        raise exceptions.UserRequestRejectedByPolicy(text)
    return json.loads(text)


def add_a_volume():
    place = {"cloud": "GCP", "region": "europe-west4", "zone": None}
    volume = models.VolumeConfig(name="data", name_on_cloud="data", type="k8s-pvc", size="1", **place)
    global_user_state.add_volume("data", volume, status_lib.VolumeStatus.READY)


def place(text, is_governed):
    """The steps of `sky jobs launch` or `sky serve up` that come before any machine is asked for."""
    is_group = dag_utils.is_job_group_yaml_str(text)
    dag = (dag_utils.load_job_group_from_yaml_str if is_group else dag_utils.load_chain_dag_from_yaml_str)(
        text
    )
    dag_utils.dump_dag_to_yaml_str(dag)  # as the client sends it
    service = dag.tasks[0].service
    if is_governed:
        kind = AdminPolicyRequestName.SERVE_UP if service else AdminPolicyRequestName.JOBS_LAUNCH
        dag, _ = admin_policy_utils.apply(dag, kind)
    dag.resolve_and_validate_volumes()
    dag.validate(skip_file_mounts=True, skip_workdir=True)
    if service:
        serve_utils.validate_service_task(dag.tasks[0], pool=service.pool)
    if len({each.priority for task in dag.tasks for each in task.resources} - {None}) > 1:
        raise ValueError("Multiple tasks in the DAG have different priorities.")  # as in jobs/server/core.py
    optimizer.Optimizer.optimize_job_group(dag, quiet=True)
    dag.validate(skip_file_mounts=True, skip_workdir=True)
    return [task.best_resources for task in dag.tasks]


def verdict(text, is_governed):
    try:
        chosen = place(text, is_governed)
    except exceptions.UserRequestRejectedByPolicy as refusal:
        return {"refused": str(refusal)}
    except Exception as error:
        return {"failed": f"{type(error).__name__}: {error}"}
    machines = [f"{each.cloud}/{each.region}/{each.instance_type}".lower() for each in chosen]
    return {"machines": machines}


replies = os.fdopen(os.dup(1), "w")
os.dup2(2, 1)  # SkyPilot prints tables.
logging.disable(logging.CRITICAL)
for cloud in use_default_accounts(without_aws_region=OPT_IN_REGION):
    type(cloud).get_image_size = classmethod(lambda *args: 1)
add_a_volume()
admin_policy._ask = ask_the_platform
admin_policy.Plugin().install(None)
while line := sys.stdin.readline():
    sky.utils.annotations.clear_request_level_cache()
    alone = verdict(json.loads(line), is_governed=False)
    tell(alone=alone, governed=verdict(json.loads(line), is_governed=True) if "machines" in alone else None)
