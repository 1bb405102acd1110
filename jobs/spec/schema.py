"""The keys of a spec: the one source for the checks, the form and the editor's completion."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from jobs.spec.model import COST_OWNER_LABEL, DEV_LABEL, Priority

CHEAPEST = "cheapest"
CLOUDS = ("aws", "gcp", "azure", "lambda", "nebius")
BOOLEAN = ("true", "false")


@dataclass(frozen=True)
class Key:
    help: str
    values: tuple[str, ...] = ()  # the choices, or else examples
    keys: Mapping[str, "Key"] = field(default_factory=dict)  # "*" stands for a key of the user's choice


RECOVERY = {
    "strategy": Key("Where to look first after a preemption.", ("EAGER_NEXT_REGION", "FAILOVER")),
    "max_restarts_on_errors": Key("How often a failed run is started again.", ("3",)),
    "recover_on_exit_codes": Key("Exit codes that always start the run again."),
}
AUTOSTOP = {
    "idle_minutes": Key("Idle minutes before the machines stop.", ("30",)),
    "down": Key("Delete the machines instead of stopping them.", BOOLEAN),
    "wait_for": Key("What counts as busy.", ("jobs_and_ssh", "jobs", "none")),
}
TPU = {
    "runtime_version": Key("The TPU's software.", ("v2-alpha-tpuv6e",)),
    "tpu_vm": Key("false asks for a TPU node beside a host.", BOOLEAN),
    "gcp_queued_resource": Key("Wait for the TPU in GCP's queue.", BOOLEAN),
}
REQUEST = {
    "accelerators": Key(
        "TYPE:COUNT on each node, or MEMORY:COUNT such as 80GB+:8. None means a CPU job.",
        ("H100:1", "H100:8", "A100:1", "A100:8", "V100:1", "A10G:1", "T4:1"),
    ),
    "gpus": Key("Another name for accelerators."),
    "accelerator_args": Key("Settings of a TPU.", keys=TPU),
    "cpus": Key("At least this many on each node.", ("4+", "16+")),
    "memory": Key("At least this much on each node.", ("16GB+", "64GB+", "128GB+")),
    "use_spot": Key("true allows spot where it is cheaper; false requires on-demand.", BOOLEAN),
    "max_hourly_cost": Key("The most to pay for an hour, in dollars."),
    "infra": Key("CLOUD, CLOUD/REGION, CLOUD/REGION/ZONE or k8s/CONTEXT.", CLOUDS),
    "cloud": Key("A cloud or a cluster's name.", CLOUDS),
    "region": Key("A region of the cloud."),
    "zone": Key("A zone of the region."),
    "instance_type": Key("The cloud's name for the machine."),
    "disk_size": Key("Of each node's disk, in GB.", ("256",)),
    "disk_tier": Key("The disk's speed.", ("low", "medium", "high", "ultra", "best")),
    "network_tier": Key("best asks for the fast network between nodes.", ("standard", "best")),
    "image_id": Key("A machine image, or docker:IMAGE."),
    "ports": Key("Ports to open: 8080, 8000-8010, or a list."),
    "job_recovery": Key("How the job recovers.", RECOVERY["strategy"].values, RECOVERY),
    "autostop": Key("Stop idle machines after this long.", ("30m", "2h"), AUTOSTOP),
}
LABELS = Key(
    "The cost owner, and any labels of your own.",
    keys={
        COST_OWNER_LABEL: Key("Who pays: a cost owner of one of your teams."),
        DEV_LABEL: Key("true starts a dev environment.", ('"true"',)),
    },
)
RESOURCES = {
    **REQUEST,
    "priority_class": Key("The job's place in a cluster's queue.", tuple(map(str, Priority))),
    "labels": LABELS,
    "any_of": Key("A list of alternatives; the cheapest wins.", keys=REQUEST),
    "ordered": Key("A list of alternatives; the first that is free wins.", keys=REQUEST),
}
MOUNT = {
    "source": Key("A bucket's address, or an attached folder."),
    "name": Key("A bucket that SkyPilot makes, or made earlier."),
    "mode": Key("How the job sees it.", ("MOUNT", "COPY", "MOUNT_CACHED")),
    "store": Key(
        "Where a named bucket lives.",
        ("s3", "gcs", "azure", "r2", "nebius", "ibm", "oci", "coreweave", "vastdata", "hf"),
    ),
    "persistent": Key("Keep a named bucket after the job.", BOOLEAN),
}
REPOSITORY = {"url": Key("A git repository's https:// address."), "ref": Key("A branch, tag or commit.")}
VOLUME = {"name": Key("One of your team's volumes."), "sub_path": Key("A folder in it, to mount alone.")}
HOOK = {
    "run": Key("Bash that runs before the machines go."),
    "events": Key("When it runs; by default on all three.", ("preemption", "stop", "down")),
    "timeout": Key("Seconds that it may take.", ("60",)),
}
CONFIG = {"hooks": Key("A list of scripts for a preemption or a stop.", keys=HOOK)}
JOB = {
    "wait_for_scheduling_timeout": Key("SkyPilot cancels a job that has not started by then.", ("30m", "2h")),
}
SPEC = {
    "name": Key("Letters, digits and hyphens."),
    "cloud": Key("cheapest, a cloud, or a cluster's name.", (CHEAPEST, *CLOUDS)),
    "labels": LABELS,
    "resources": Key("What each node needs.", keys=RESOURCES),
    "num_nodes": Key("How many machines.", ("1", "2")),
    "max_duration": Key("Stop the job once it has held machines this long.", ("90m", "10h", "7d")),
    "max_cost": Key("Stop the job once it has cost this many dollars.", ("500",)),
    "job": Key("Limits on the job's life.", keys=JOB),
    "workdir": Key("An attached folder, or a git url and ref, where the job starts.", (".",), REPOSITORY),
    "file_mounts": Key("PATH ON THE JOB: a bucket or an attached file.", keys={"*": Key("", keys=MOUNT)}),
    "volumes": Key("PATH ON THE JOB: one of your team's volumes.", keys={"*": Key("", keys=VOLUME)}),
    "envs": Key("Variables for setup and run. Only you see their values, unless you share them."),
    "secrets": Key("Variables that are masked everywhere, in the log too."),
    "matrix": Key("NAME: [values]. Makes a sweep, with one job for each combination."),
    "setup": Key("Bash that prepares each new machine."),
    "setup_once": Key("Run setup once for the job, and not again after a recovery.", BOOLEAN),
    "run": Key("Bash that does the work."),
    "config": Key("Of SkyPilot's config, only hooks.", keys=CONFIG),
}

# SkyPilot's keys that we know and do not take, each with its reason.
NOT_RUN = {
    "service": "the platform runs jobs, not services. Remove it, or start the file with `sky serve`",
    "pool": "the platform runs jobs, not pools. Remove it",
    "execution": "it belongs to a pipeline of several documents. Submit each task by itself",
    **dict.fromkeys(
        ("managed_secrets", "inputs", "outputs", "local_disk", "tpu_name", "multi_host", "host_path"),
        "only `sky` takes it. Remove it, or start the file with `sky jobs launch`",
    ),
    "volumes": "under resources it means GCP's disks, which need `sky`. Name a volume at the top level",
    "ephemeral_storage": "SkyPilot ignores it. Use disk_size",
    "priority": "a job has a priority class. Use priority_class",
}
NOT_ALLOWED = {
    "event_callback": "it would run on the shared jobs controller. Remove it; use a webhook",
    "api_server_access": "a job gets no token for the SkyPilot server. Remove it",
    **dict.fromkeys(("file_mounts_mapping", "volume_mounts"), "it is SkyPilot's own. Remove it"),
}
