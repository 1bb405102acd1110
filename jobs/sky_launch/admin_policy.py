"""gpuplatform's policies as SkyPilot's admin policy: `admin_policy: gpuplatform_policy.Policy`.

`gpuplatform sky_policy FOLDER` copies this file for the SkyPilot server, so it imports only the standard
library and sky. Its address and token are in the JSON file beside it. They are never taken from the
environment, and no proxy is used, because SkyPilot lays each client's variables over the server's own.
"""

from __future__ import annotations  # that server may run an older Python

import copy
import functools
import hmac
import http.client
import json
import re
import urllib.error
import urllib.request
import uuid
from contextlib import suppress
from contextvars import ContextVar
from pathlib import Path
from typing import Any

import sky
from sky import exceptions, global_user_state, sky_logging, skypilot_config
from sky.adaptors import kubernetes
from sky.provision.kubernetes import utils as kubernetes_utils
from sky.provision.slurm import utils as slurm_utils
from sky.server import plugins
from sky.utils import admin_policy_utils, controller_utils, yaml_utils

COST_OWNER_LABEL = "showback_cost_owner_ref"
PROBE_NAME = "gpuplatform-doctor-probe"
MODE_HEADER, MODE_KEY = "Gpuplatform-Mode", "gpuplatform_mode"
GRES_USED = "sinfo -h -N -O NodeList:256,GresUsed:256"
TIMEOUT_SECONDS = {"enforce": 30, "warn": 10}  # A launch asks up to three times.
UNAVAILABLE = "gpuplatform could not check this launch ({why}). Try again, or tell an admin."

logger = sky_logging.init_logger("sky.gpuplatform")  # reaches the engineer's terminal
_group: ContextVar[dict[str, Any] | None] = ContextVar("group", default=None)
_batch: ContextVar[dict[str, Any] | None] = ContextVar("batch", default=None)


class Policy(sky.AdminPolicy):  # type: ignore[misc]
    @classmethod
    def validate_and_mutate(cls, user_request: Any) -> Any:
        if user_request.at_client_side:
            return sky.MutatedUserRequest(user_request.task, user_request.skypilot_config)
        if user_request.request_name.value == "validate" and user_request.task.name == PROBE_NAME:
            raise exceptions.UserRequestRejectedByPolicy(_answer_probe(user_request))
        try:
            return _governed(user_request)
        except Exception as error:
            if _mode() != "warn":
                raise
            logger.info("gpuplatform: This launch goes through unchecked, as warn mode is on. %s", error)
            return sky.MutatedUserRequest(_with_legal_labels(user_request.task), user_request.skypilot_config)

    def __str__(self) -> str:
        return "gpuplatform"


class Plugin(plugins.BasePlugin):  # type: ignore[misc]
    """What an admin policy cannot do for itself.

    It makes the server ask the policy always: a client can replace the config that names it. It lets
    engineers write a cost owner such as search/ranking: SkyPilot checks labels before the policy encodes it.
    And it shows the policy a job group's other tasks, which must run in the same place, and how many
    jobs one request starts. It also tells the platform which of Slurm's GPUs are held.
    """

    load_contexts = frozenset({plugins.PluginContext.EXECUTOR, plugins.PluginContext.UVICORN})
    is_installed = False

    def install(self, extension_context: Any) -> None:
        if Plugin.is_installed:
            return
        check, apply = sky.Resources._try_validate_labels, admin_policy_utils.apply

        def check_the_others(resources: Any) -> None:
            others = copy.copy(resources)
            others._labels = {k: v for k, v in (resources.labels or {}).items() if k != COST_OWNER_LABEL}
            check(others)

        def apply_with_the_group(entrypoint: Any, *arguments: Any, **options: Any) -> Any:
            is_group = isinstance(entrypoint, sky.Dag) and entrypoint.is_job_group()
            tasks = [_where_its_volumes_are(task) for task in entrypoint.tasks] if is_group else []
            before = _group.set({"group": tasks, "group_id": uuid.uuid4().hex})
            try:
                return apply(entrypoint, *arguments, **options)
            finally:
                _group.reset(before)

        sky.Resources._try_validate_labels = check_the_others
        admin_policy_utils.apply = apply_with_the_group
        admin_policy_utils._get_policy_impl = lambda named_in_config: Policy()
        _tell_of_batches()
        _tell_of_slurms_gpus()
        Plugin.is_installed = True


def _tell_of_batches() -> None:
    """`--num-jobs` and `--pool` are in no policy request, though they decide what a launch will hold."""
    from sky.jobs.server import core  # Only a server has what this needs.

    launch = getattr(core, "_launch", None)
    if launch is None:  # It is private, and without it a request counts as one job.
        return

    def launch_as_a_batch(*arguments: Any, **options: Any) -> Any:
        before = _batch.set({"num_jobs": options.get("num_jobs"), "in_pool": bool(options.get("pool"))})
        try:
            return launch(*arguments, **options)
        finally:
            _batch.reset(before)

    core._launch = launch_as_a_batch


def _tell_of_slurms_gpus() -> None:
    """Unless Slurm accounts for gres/gpu, SkyPilot calls the GPUs free that a job asked for with `--gpus`."""
    read_nodes = slurm_utils.slurm_node_info

    @functools.wraps(read_nodes)  # A request finds its function by name.
    def with_gres_used(slurm_cluster_name: str | None = None) -> Any:
        nodes = read_nodes(slurm_cluster_name)
        if slurm_cluster_name and any(node["total_gpus"] and node["node_state"] != "idle" for node in nodes):
            with suppress(Exception):  # The platform then shows these GPUs as unknown.
                _, output, _ = slurm_utils.run_on_login_node(slurm_cluster_name, GRES_USED, timeout=15)
                used = dict(re.findall(r"^(\S+) +(\S+) *$", output, re.MULTILINE))
                nodes = [{**node, "gres_used": used.get(node["node_name"])} for node in nodes]
        return nodes

    slurm_utils.slurm_node_info = with_gres_used


def _governed(user_request: Any, **more: Any) -> Any:
    call = json.loads(user_request.encode())
    call.update(more, has_plugin=Plugin.is_installed)
    if call["request_name"] != "validate":
        call["server_config"] = _server_config()
        call["existing"] = _existing_machines((call["request_options"] or {}).get("cluster_name"))
        if user_request.task.volumes:
            call["task"] = _where_its_volumes_are(user_request.task)
        call.update(_group.get() or {}, **(_batch.get() or {}))
    reply = _ask(json.dumps(call, default=str))
    for note in json.loads(reply)["notes"]:
        logger.info("gpuplatform: %s", note)
    return sky.MutatedUserRequest.decode(reply, user_request)


def _mode() -> str:
    """As last heard. SkyPilot's database is shared by its processes and replicas, and outlasts them."""
    return str(global_user_state.get_system_config(MODE_KEY) or "enforce")


def _remember(mode: str | None) -> None:
    if mode in ("warn", "enforce") and mode != _mode():
        global_user_state.set_system_config(MODE_KEY, mode)


def _with_legal_labels(task: Any) -> Any:
    """The plugin has let a cost owner pass that the cloud may reject, and the platform has not encoded it."""

    def encoded(resources: Any) -> Any:
        owner = (resources.labels or {}).get(COST_OWNER_LABEL)
        if owner is None:
            return resources
        return resources.copy(labels={**resources.labels, COST_OWNER_LABEL: _legal_label(owner)})

    return task.set_resources(type(task.resources)(map(encoded, task.resources)))


def _legal_label(owner: str) -> str:
    """As the platform writes it, except that one which is too long is cut, and so goes unattributed."""
    label = owner.replace("/", "__")
    if not re.fullmatch(r"[a-z0-9]([a-z0-9_-]*[a-z0-9])?", label):
        label = "x___" + re.sub("[^a-z0-9]", lambda odd: "_" + odd[0].encode().hex("_"), owner)
    return label[:63].rstrip("_-")


def _answer_probe(user_request: Any) -> str:
    """The platform's own refusal, or why there is none, and then what only this server can tell."""
    order = _signed_order(user_request.task.run)
    _remember(order.get("mode"))  # It may reach us while we cannot reach it.
    try:
        _governed(user_request, separate_controllers=_separate_controllers())
        message = "What answered is not gpuplatform."
    except exceptions.UserRequestRejectedByPolicy as refusal:
        message = str(refusal)
    places = [_inspect(place) for place in order["places"]] if order else None
    return f"{message}\nReport: {json.dumps({'mode': _mode(), 'places': places})}"


def _signed_order(text: str | None) -> dict[str, Any]:
    """Empty unless it is the platform's: any user may send a task of the probe's name."""
    with suppress(ValueError, TypeError, KeyError, AttributeError):
        signed = json.loads(text or "")
        right = hmac.new(_platform()["token"].encode(), signed["order"].encode(), "sha256").hexdigest()
        if any(hmac.compare_digest(right, signature) for signature in signed["signatures"]):
            return dict(json.loads(signed["order"]))
    return {}


def _inspect(place: dict[str, Any]) -> dict[str, Any]:
    """The namespace of a workspace's Pods on a cluster, and the state of some claims in it."""
    context = place["context"] or None
    try:
        namespace = kubernetes_utils.get_namespace(context, place["workspace"])
        api = kubernetes.core_api(context)
        claims = {name: _read_claim(api, name, namespace) for name in place["claims"]}
    except Exception as error:  # A broken kubeconfig provokes any kind, whose text may quote that file.
        return {"error": type(error).__name__}
    return {"namespace": namespace, "claims": claims}


def _read_claim(api: Any, name: str, namespace: str) -> dict[str, Any]:
    try:
        claim = api.read_namespaced_persistent_volume_claim(
            name, namespace, _request_timeout=kubernetes.API_TIMEOUT
        )
    except kubernetes.api_exception() as error:
        return {"status": error.status}
    return {"phase": claim.status.phase, "modes": claim.spec.access_modes}


def _where_its_volumes_are(task: Any) -> str:
    """The task as YAML. SkyPilot pins it to its volumes only after the policy has placed it."""
    if task.volumes:
        task = copy.copy(task)
        with suppress(ValueError, exceptions.VolumeNotFoundError, exceptions.VolumeTopologyConflictError):
            task.resolve_and_validate_volumes()  # SkyPilot repeats this, and then reports the error.
    return str(yaml_utils.dump_yaml_str(task.to_yaml_config()))


def _server_config() -> dict[str, Any]:
    """The server's own settings, without what the client has laid over them."""
    with skypilot_config.replace_skypilot_config_in_process(sky.Config({"reloading": True})):
        skypilot_config._reload_config_as_server()  # `reload_config` would obey a client's SKYPILOT_CONFIG
        return dict(skypilot_config.to_dict())


def _separate_controllers() -> list[str]:
    """The server does not record the machines that these start."""
    is_inside = {
        "jobs": controller_utils.is_jobs_consolidation_mode(),
        "serve": skypilot_config.get_nested(("serve", "controller", "consolidation_mode"), False),
    }
    return [name for name, inside in is_inside.items() if not inside]


def _existing_machines(cluster_name: str | None) -> dict[str, Any] | None:
    """A launch on a cluster that exists gets that cluster's machines, whatever the task asks for."""
    handle = global_user_state.get_handle_from_cluster_name(cluster_name) if cluster_name else None
    if handle is None:
        return None
    launched = handle.launched_resources
    machines = launched.to_yaml_config() | {"accelerators": launched.accelerators}
    known = ("infra", "instance_type", "accelerators", "use_spot")
    return {"num_nodes": handle.launched_nodes, "resources": {key: machines.get(key) for key in known}}


def _platform() -> dict[str, str]:
    return dict(json.loads(Path(__file__).with_suffix(".json").read_text()))


def _ask(call: str) -> Any:
    platform = _platform()
    request = urllib.request.Request(platform["url"], json.dumps(call).encode())
    request.add_header("Content-Type", "application/json")
    request.add_unredirected_header("Authorization", f"Bearer {platform['token']}")
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        with opener.open(request, timeout=TIMEOUT_SECONDS[_mode()]) as reply:
            _remember(reply.headers.get(MODE_HEADER))
            return json.load(reply)
    except urllib.error.HTTPError as error:
        _remember(error.headers.get(MODE_HEADER))
        ours = error.code in (400, 401) and error.headers.get_content_type() == "text/plain"
        message = error.read().decode() if ours else UNAVAILABLE.format(why=f"HTTP {error.code}")
    except (OSError, ValueError, http.client.HTTPException) as error:
        message = UNAVAILABLE.format(why=error)
    raise exceptions.UserRequestRejectedByPolicy(message)
