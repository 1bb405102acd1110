"""Tasks generated from SkyPilot's schema, which gives their keys, enums, booleans and bounds."""

from sky.utils import schemas

ALTERNATIVES = [{"accelerators": "L4"}, {"accelerators": "T4", "use_spot": True}]
# For the keys whose values the schema leaves open. A key that is here is not searched for inner keys.
SAMPLES = {
    "name": ["train", "Train_2.b"],
    "workdir": [".", {"url": "https://example.com/code.git", "ref": "main"}],
    "event_callback": ["true"],
    "num_nodes": [1, 4],
    "job.wait_for_scheduling_timeout": ["2h", 90],
    "file_mounts": [{"/data": "s3://bucket/data"}, {"/code": "."}],
    "service": [{"readiness_probe": "/", "replicas": 2}],
    "pool": [{"workers": 2}],
    "setup": ["pip install torch"],
    "run": ["python train.py"],
    "envs": [{"EPOCHS": "3"}],
    "secrets": [{"TOKEN": "value"}, ["secrets:TOKEN"]],
    "managed_secrets": [["TOKEN"], [{"KEY": {"mount_path": "/key"}}]],
    "inputs": [{"s3://bucket/in": 1}],
    "outputs": [{"s3://bucket/out": 1}],
    "file_mounts_mapping": [{".": "uploads/code"}],
    "config": [{"docker": {"run_options": ["--ipc=host"]}}, {"kubernetes": {"kai": {"queue": "mine"}}}],
    "volumes": [{"/scratch": "data"}],
    "volume_mounts": [[]],
    "_metadata": [{"git_commit": "abc"}],
    "resources.region": ["europe-west4", "us-central1"],
    "resources.zone": ["us-central1-a"],
    "resources.infra": ["aws", "gcp", "azure", "lambda", "nebius", "aws/us-west-2", "*/us-east-1"],
    "resources.accelerators": [
        "T4", "L4:4", "A10G", "V100", {"A100": 8}, "H100:8", "H200:8", ["H100:8", "A100-80GB:8"],
    ],
    "resources.cpus": ["4+", 8, "32+"],
    "resources.memory": ["16+", "64GB+", "4x"],
    "resources.instance_type": ["g4dn.xlarge", "n2-standard-8"],
    "resources.job_recovery": ["FAILOVER", {"max_restarts_on_errors": 2, "recover_on_exit_codes": [3]}],
    "resources.volumes": [[{"name": "disk", "path": "/disk", "storage_type": "network", "disk_size": 100}]],
    "resources.disk_size": [512, "1TB"],
    "resources.ephemeral_storage": [100],
    "resources.disk_tier": ["low", "medium", "high", "ultra", "best"],
    "resources.network_tier": ["standard", "best"],
    "resources.local_disk": ["nvme:100+"],
    "resources.max_hourly_cost": [100],
    "resources.ports": [8080, ["8080", "9000-9010"]],
    "resources.labels": [{"project": "ranking"}],
    "resources.accelerator_args.runtime_version": ["tpu-vm-base"],
    "resources.accelerator_args.tpu_name": ["mine"],
    "resources.image_id": ["docker:ubuntu:24.04"],
    "resources.autostop.hook": ["true"],
    "resources.autostop.hook_timeout": [60],
    "resources.priority": [-100, 600],
    "resources.priority_class": ["interactive"],
    "resources._docker_login_config": [{"username": "user", "password": "word", "server": "example.com"}],
    "resources._cluster_config_overrides": [{"nvidia_gpus": {"disable_ecc": True}}],
    "resources.any_of": [ALTERNATIVES],
    "resources.ordered": [ALTERNATIVES],
}  # fmt: skip
DOCKER_LOGIN = {f"SKYPILOT_DOCKER_{name}": "example.com" for name in ("USERNAME", "PASSWORD", "SERVER")}
# What else a task must have for SkyPilot to take a key.
NEEDS = {
    "service": {"resources": {"ports": 8080}},
    "resources.region": {"resources": {"cloud": "gcp"}},
    "resources.local_disk": {"resources": {"accelerators": "T4"}},  # The AWS fixture has only GPU machines.
    "resources.accelerator_args": {"resources": {"accelerators": "tpu-v2-8"}},
    "resources.volumes": {"resources": {"infra": "gcp/us-central1/us-central1-a"}},
    "resources._docker_login_config": {
        "resources": {"image_id": "docker:ubuntu:24.04"},
        "envs": DOCKER_LOGIN,
    },
}


def _values(schema, path):
    """Raises LookupError for a key that has none."""
    values = list(SAMPLES.get(path, []))
    for form in schema.get("anyOf") or schema.get("oneOf") or [schema]:
        values += form.get("enum") or form.get("case_insensitive_enum") or []
        if form.get("type") == "boolean":
            values += [True, False]
        if form.get("type") == "integer":
            values += [form[bound] for bound in ("minimum", "maximum") if bound in form]
        if path not in SAMPLES:
            for key, inner in form.get("properties", {}).items():
                values += [{key: value} for value in _values(inner, f"{path}.{key}")]
    if not values:
        raise LookupError(f"SkyPilot's schema has the key {path}. Add a value for it to SAMPLES.")
    return values


def one_for_each_value():
    """By name: the key that the task exercises, and the task."""
    of_task, of_resources = schemas.get_task_schema(), schemas.get_resources_schema()
    keys = {key: schema for key, schema in of_task["properties"].items() if key != "resources"}
    keys |= {f"resources.{key}": schema for key, schema in of_resources["properties"].items()}
    tasks = {}
    for path, schema in keys.items():
        parent, _, key = path.rpartition(".")
        for value in _values(schema, path):
            written = {parent: {key: value}} if parent else {key: value}
            tasks[f"{path}: {value}"] = path, merged([NEEDS.get(path, {}), written])
    return tasks


def merged(tasks):
    whole = {}
    for task in tasks:
        whole = {**whole, **task, "resources": whole.get("resources", {}) | task.get("resources", {})}
    return whole
