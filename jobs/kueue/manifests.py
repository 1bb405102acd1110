"""The Kubernetes objects that put a layout into effect.

A queue that owns its team's quota would not do: an emergency could not evict that team, and the team's lowest
job could evict a borrowing emergency. So the emergency queue owns every GPU and lends it, and a team's quota
is its fair-sharing weight.
"""

from collections.abc import Iterator, Sequence
from typing import Any, Literal

from jobs.kueue.layout import (
    GPU_RESOURCE,
    JOB_SERVICE_ACCOUNT,
    PRIORITY_LABEL,
    PRIORITY_VALUES,
    QUEUE_LABEL,
    Cohort,
)
from jobs.spec.model import COST_OWNER_LABEL, Priority

Manifest = dict[str, Any]
Action = Literal["Deny", "Warn"]

KUEUE = "kueue.x-k8s.io/v1beta2"
RBAC = "rbac.authorization.k8s.io"
ADMISSION = "admissionregistration.k8s.io/v1"
READER = "gpuplatform-reader"
# Out of reach, so that only GPUs count towards a share. A Pod that asks for anything unlisted waits.
UNLIMITED = {"cpu": "100000", "memory": "1Pi", "ephemeral-storage": "1Ei"}
# SkyPilot itself asks for these under `network_tier: best`: on CoreWeave, Together and AWS.
NETWORK_DEVICES = ("rdma/ib", "nvidia.com/rdma_ib", "vpc.amazonaws.com/efa")


def manifests(
    cohorts: Sequence[Cohort],
    teams: Sequence[str],
    namespace: str,
    devices: Sequence[str] = (),
    backstop_action: Action = "Deny",
) -> list[Manifest]:
    """`devices` are further resources that the cluster's Pods ask for, such as InfiniBand ports."""
    unlimited = UNLIMITED | dict.fromkeys([*NETWORK_DEVICES, *devices], "100000")
    return [
        *(_object(KUEUE, "WorkloadPriorityClass", str(name), value=n) for name, n in PRIORITY_VALUES.items()),
        *(item for cohort in cohorts for item in _cohort(cohort, teams, namespace, unlimited)),
        *_reader(namespace),
        *_job_account(namespace),
        *_backstop(namespace, [cohort.emergency_queue for cohort in cohorts], backstop_action),
    ]


def _object(api: str, kind: str, name: str, namespace: str | None = None, **body: Any) -> Manifest:
    metadata: dict[str, Any] = {"name": name, "labels": {"app.kubernetes.io/managed-by": "gpuplatform"}}
    if namespace:
        metadata["namespace"] = namespace
    return {"apiVersion": api, "kind": kind, "metadata": metadata, **body}


def _cohort(
    cohort: Cohort, teams: Sequence[str], namespace: str, unlimited: dict[str, str]
) -> Iterator[Manifest]:
    def queue(name: str, gpu_quota: dict[str, int], **sharing: Any) -> Iterator[Manifest]:
        resources: list[dict[str, Any]] = [{"name": key, "nominalQuota": n} for key, n in unlimited.items()]
        spec: dict[str, Any] = {"namespaceSelector": {}, "queueingStrategy": "BestEffortFIFO"}
        if cohort.accelerator:
            resources.append({"name": GPU_RESOURCE, **gpu_quota})
            spec |= {"cohortName": cohort.name, **sharing}
        spec["resourceGroups"] = [
            {
                "coveredResources": [resource["name"] for resource in resources],
                "flavors": [{"name": cohort.name, "resources": resources}],
            }
        ]
        yield _object(KUEUE, "ClusterQueue", name, spec=spec)
        yield _object(KUEUE, "LocalQueue", name, namespace, spec={"clusterQueue": name})

    # No node labels: SkyPilot picks the nodes itself, by whichever GPU label the cluster uses.
    yield _object(KUEUE, "ResourceFlavor", cohort.name)
    yield from queue(
        cohort.emergency_queue,
        {"nominalQuota": cohort.gpus, "borrowingLimit": 0},
        preemption={"withinClusterQueue": "Never", "reclaimWithinCohort": "LowerPriority"},
    )
    for team in teams:
        yield from queue(
            cohort.team_queue(team),
            {"nominalQuota": 0},
            fairSharing={"weight": str(cohort.quotas.get(team, 0))},
            preemption={"withinClusterQueue": "LowerPriority", "reclaimWithinCohort": "Any"},
        )


def _account(name: str, namespace: str, *rules: Manifest) -> Iterator[Manifest]:
    yield _object("v1", "ServiceAccount", name, namespace)
    yield _object(f"{RBAC}/v1", "Role", name, namespace, rules=list(rules))
    yield _object(
        f"{RBAC}/v1",
        "RoleBinding",
        name,
        namespace,
        roleRef={"apiGroup": RBAC, "kind": "Role", "name": name},
        subjects=[{"kind": "ServiceAccount", "name": name, "namespace": namespace}],
    )


def _reader(namespace: str) -> Iterator[Manifest]:
    rule = {"apiGroups": ["kueue.x-k8s.io"], "resources": ["workloads", "localqueues"], "verbs": ["list"]}
    return _account(READER, namespace, rule)


def _job_account(namespace: str) -> Iterator[Manifest]:
    """SkyPilot's own account may create Pods. This one may only take its own cluster down, for `--down`.

    A role cannot say "its own", so an admission policy does. A Pod's token names that Pod.
    """
    caller = "request.userInfo.?extra[?'authentication.kubernetes.io/pod-name'].orValue([])"
    head = (
        "(request.operation == 'CREATE' ? object.involvedObject.name : "
        "oldObject.metadata.?labels[?'skypilot-cluster-name'].orValue('') + '-head')"
    )
    yield from _admission_policy(
        f"gpuplatform-own-pods-{namespace}",
        namespace,
        {"DELETE": ["pods", "services"], "CREATE": ["events"]},
        f"request.userInfo.username == 'system:serviceaccount:{namespace}:{JOB_SERVICE_ACCOUNT}'",
        {"A job may take down only itself.": f"{head} in {caller}"},
    )
    # SkyPilot learns from an event that the Pods were not lost.
    rights = {"pods": ["get", "list", "delete"], "services": ["delete"], "events": ["create"]}
    rules = [{"apiGroups": [""], "resources": [kind], "verbs": verbs} for kind, verbs in rights.items()]
    yield from _account(JOB_SERVICE_ACCOUNT, namespace, *rules)


def _backstop(namespace: str, emergency_queues: Sequence[str], action: Action) -> Iterator[Manifest]:
    """The cluster itself refuses GPU Pods that did not come through the policies."""

    def label(key: str) -> str:
        return f"object.metadata.?labels[?'{key}'].orValue('')"

    wants_gpu = (
        "(object.spec.containers + object.spec.?initContainers.orValue([]))"
        f".exists(c, c.?resources.?limits[?'{GPU_RESOURCE}'].hasValue())"
    )
    rules = {
        f"GPU Pods need the label {COST_OWNER_LABEL} and a Kueue queue. Launch through gpuplatform.": (
            f"{label(COST_OWNER_LABEL)} != '' && {label(QUEUE_LABEL)} != ''"
        ),
        "Emergency priority and the emergency queue only go together.": (
            f"({label(PRIORITY_LABEL)} == '{Priority.EMERGENCY}') == "
            f"({label(QUEUE_LABEL)} in {list(emergency_queues)})"
        ),
    }
    name = f"gpuplatform-backstop-{namespace}"
    return _admission_policy(name, namespace, {"CREATE": ["pods"]}, wants_gpu, rules, action)


def _admission_policy(
    name: str,
    namespace: str,
    watched: dict[str, list[str]],
    condition: str,
    rules: dict[str, str],
    action: Action = "Deny",
) -> Iterator[Manifest]:
    """`watched` has the resources by operation, and `rules` the expressions by their message."""
    requests = [
        {"apiGroups": [""], "apiVersions": ["v1"], "operations": [operation], "resources": resources}
        for operation, resources in watched.items()
    ]
    yield _object(
        ADMISSION,
        "ValidatingAdmissionPolicy",
        name,
        spec={
            "matchConstraints": {"resourceRules": requests},
            "matchConditions": [{"name": "applies", "expression": condition}],
            "validations": [{"expression": rule, "message": message} for message, rule in rules.items()],
        },
    )
    selector = {"matchLabels": {"kubernetes.io/metadata.name": namespace}}
    yield _object(
        ADMISSION,
        "ValidatingAdmissionPolicyBinding",
        name,
        spec={
            "policyName": name,
            "validationActions": [action],
            "matchResources": {"namespaceSelector": selector},
        },
    )
