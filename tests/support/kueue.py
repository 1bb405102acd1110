"""An organisation with a Kueue cluster, Workloads as Kueue writes them, and calls as SkyPilot makes them."""

import io
import json

import yaml
from django.core.management import call_command
from django.test import Client

from gpuplatform.accounts.orgfile.apply import apply_file
from jobs.sky_launch.install import ROUTE, policy_token

OWNER = {"showback_cost_owner_ref": "search/ranking"}
CLUSTERS = """
providers: [main, nebius-h200]
teams:
  - {name: search, gpu_quota: {nebius-h200: {H200: 8, L4: 2}}}
  - {name: vision, gpu_quota: {nebius-h200: {H200: 4}}}
clusters:
  - {name: main, infra: k8s/main, usd_per_gpu_hour: {H100: "2.00", H200: "1.00"}}
  - name: nebius-h200
    infra: k8s/nebius
    provider: nebius
    kueue: true
    kubernetes: {namespace: nebius}
    usd_per_gpu_hour: {H200: "3.50", L4: "0.50"}
    gpus: {H200: 16}
    routes: [H200]
    caches: {uv: "volume://uv-cache", huggingface: "volume://hf-cache"}
    inject:
      envs: {NCCL_IB_HCA: mlx5}
      config:
        kubernetes:
          pod_config:
            spec:
              volumes: [{name: infiniband, hostPath: {path: /dev/infiniband}}]
              containers:
                - securityContext: {capabilities: {add: [IPC_LOCK]}}
                  volumeMounts: [{name: infiniband, mountPath: /dev/infiniband}]
"""


def add_clusters():
    """H200s are cheaper on `main`, so only the rule sends them to `nebius-h200`, which runs Kueue."""
    apply_file(CLUSTERS)


def printed_manifests(cluster="nebius-h200"):
    out = io.StringIO()
    call_command("kueue_manifests", cluster, stdout=out)
    return out.getvalue()


def task(resources=None, **keys):
    resources = {"accelerators": {"H200": 2}, "labels": dict(OWNER), **(resources or {})}
    return {"name": "train", "resources": resources, "num_nodes": 1, "run": "python train.py", **keys}


def call_body(task, kind="launch", user="eng1", config=None, cluster_name="train", dryrun=False, **more):
    options = {
        "cluster_name": cluster_name,
        "idle_minutes_to_autostop": None,
        "down": False,
        "dryrun": dryrun,
    }
    call = {
        "task": yaml.safe_dump(task),
        "skypilot_config": yaml.safe_dump(config or {}),
        "request_name": kind,
        "request_options": None if kind in ("jobs.launch", "serve.up") else options,
        "at_client_side": False,
        "user": yaml.safe_dump({"id": "1", "name": user}),
    }
    return json.dumps(json.dumps(call | more))


def post(body, **headers):
    headers = {"Authorization": f"Bearer {policy_token()}", **headers}
    return Client(enforce_csrf_checks=True).post(f"/{ROUTE}", body, "application/json", headers=headers)


def answer(task, part="task", **call):
    reply = post(call_body(task, **call))
    assert reply.status_code == 200, reply.text
    return yaml.safe_load(json.loads(reply.json())[part])


def refusal(task, **call):
    reply = post(call_body(task, **call))
    assert reply.status_code == 400, reply.text
    return reply.text


def condition(kind, status, reason, message=""):
    since = "2026-01-01T00:00:00Z"
    return {
        "type": kind,
        "status": str(status),
        "reason": reason,
        "message": message,
        "lastTransitionTime": since,
    }


ADMITTED = [condition("QuotaReserved", True, "QuotaReserved"), condition("Admitted", True, "Admitted")]
WAITING = [condition("QuotaReserved", False, "Pending", "insufficient unused quota for nvidia.com/gpu")]


def preempted(reason):
    return [*WAITING, condition("Evicted", True, "Preempted"), condition("Preempted", True, reason)]


def workload(name, queue, gpus, conditions, priority=("automated-low-priority", 100), nodes=1):
    container = {"name": "ray-node", "resources": {"requests": {"nvidia.com/gpu": str(gpus)}}}
    return {
        "apiVersion": "kueue.x-k8s.io/v1beta2",
        "kind": "Workload",
        "metadata": {"name": name, "uid": name, "creationTimestamp": "2026-01-01T00:00:00Z"},
        "spec": {
            "queueName": queue,
            "priority": priority[1],
            "priorityClassRef": {
                "group": "kueue.x-k8s.io",
                "kind": "WorkloadPriorityClass",
                "name": priority[0],
            },
            "podSets": [{"name": "main", "count": nodes, "template": {"spec": {"containers": [container]}}}],
        },
        "status": {"conditions": conditions},
    }


def labelled(text):
    """As its author would launch it: with the label, and with `--env` for each empty variable."""
    documents = [document for document in yaml.safe_load_all(text) if document]
    for document in documents:
        for part in ("envs", "secrets"):
            if isinstance(document.get(part), dict):
                document[part] = {
                    key: "given" if value is None else value for key, value in document[part].items()
                }
        if "execution" not in document and (len(documents) == 1 or document is not documents[0]):
            resources = document["resources"] = document.get("resources") or {}
            resources["labels"] = resources.get("labels", {}) | OWNER
    return yaml.safe_dump_all(documents)
