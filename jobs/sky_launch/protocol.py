"""SkyPilot's admin-policy protocol: a JSON string that holds JSON that holds YAML."""

import json
from dataclasses import dataclass, field
from typing import Any

import yaml

from gpuplatform.core.problems import Problem, Refusal
from gpuplatform.formats import yamlfiles

Task = dict[str, Any]
Config = dict[str, Any]

MAX_BYTES = 1024 * 1024  # of a task, which holds its own file a second time
# `doctor` has SkyPilot validate a task of this name, and knows by the refusal that we were asked.
PROBE_NAME, PROBE_ANSWER = "gpuplatform-doctor-probe", "The probe has reached gpuplatform."
# What the answer adds about the server's setup.
NO_PLUGIN, SEPARATE_CONTROLLER = "No plugin.", "Separate {} controller."
PROBE_REPORT = "\nReport: "  # Our class adds JSON after it.
MODE_HEADER = "Gpuplatform-Mode"


@dataclass(frozen=True)
class PolicyCall:
    kind: str  # SkyPilot's request name, such as launch or jobs.launch
    username: str
    task: Task = field(repr=False)  # holds secrets in clear
    config: Config = field(repr=False)  # the server's, with the client's laid over it
    server_config: Config | None = field(default=None, repr=False)  # only our own class sends it
    existing: Task | None = None  # likewise: the nodes and resources of a cluster that is launched again
    group: tuple[str, ...] = field(default=(), repr=False)  # from our plugin: a job group's tasks, as YAML
    group_id: str = ""  # the same for the tasks of one request
    num_jobs: int = 1  # from our plugin: how many jobs the request starts
    in_pool: bool = False  # likewise: they run on the workers of a pool
    has_plugin: bool = False  # without ours, SkyPilot may reject a cost owner that is no legal label
    separate_controllers: tuple[str, ...] = ()  # in a probe: those that run outside the server
    cluster_name: str = ""
    dryrun: bool = False
    at_client: bool = False

    @property
    def is_preview(self) -> bool:
        return self.kind == "optimize" or self.dryrun


@dataclass(frozen=True)
class PolicyReply:
    task: Task = field(repr=False)
    config: Config = field(repr=False)
    notes: tuple[str, ...] = ()  # what the policies did; only our own class shows them


def decode(body: bytes) -> PolicyCall:
    try:
        call = json.loads(json.loads(body))
        options = call.get("request_options") or {}
        server_config = call.get("server_config")
        return PolicyCall(
            kind=_text(call["request_name"]),
            username=_text(read_mapping(call["user"]).get("name") or ""),
            task=read_mapping(call["task"]),
            config=read_mapping(call["skypilot_config"]),
            server_config=None if server_config is None else dict(server_config),
            existing=dict(call["existing"]) if call.get("existing") else None,
            group=tuple(map(str, call.get("group") or ())),
            group_id=_text(call.get("group_id") or "")[:32],
            num_jobs=max(1, int(call.get("num_jobs") or 1)),
            in_pool=call.get("in_pool") is True,
            has_plugin=call.get("has_plugin") is True,
            separate_controllers=tuple(map(_text, call.get("separate_controllers") or ())),
            cluster_name=_text(options.get("cluster_name") or ""),
            dryrun=options.get("dryrun") is True,
            at_client=call.get("at_client_side") is True,
        )
    except (ValueError, TypeError, KeyError, AttributeError, RecursionError, yaml.YAMLError):
        # The error itself may quote the body.
        raise Refusal(Problem("malformed", "This is not an admin-policy request of SkyPilot 0.14.")) from None


def encode(answer: PolicyReply) -> str:
    task, config = (yaml.safe_dump(part, sort_keys=False) for part in (answer.task, answer.config))
    return json.dumps(json.dumps({"task": task, "skypilot_config": config, "notes": answer.notes}))


def _text(value: Any) -> str:
    if not isinstance(value, str) or not value.isprintable():
        raise ValueError
    return value


def read_mapping(text: str) -> dict[str, Any]:
    """SkyPilot wrote this text, so its types are meant. The first pass holds it within our limits."""
    yamlfiles.load(text, MAX_BYTES)
    return dict(yaml.load(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader)) or {})
