"""From a spec's text to a `Spec`, or to everything that is wrong with it."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field

from gpuplatform.core.problems import Problem, Refusal
from gpuplatform.formats import textfiles, yamlfiles, yamlnodes
from gpuplatform.formats.spelling import shown
from jobs.spec import schema
from jobs.spec.checker import SpecValue
from jobs.spec.labels import MAX_LABELS, MAX_VALUE_LENGTH
from jobs.spec.lifecycle_hooks import read_hooks
from jobs.spec.limits import read_limits
from jobs.spec.masking import HIDDEN
from jobs.spec.matrix import Matrix, take_matrix
from jobs.spec.model import DEV_LABEL, RESERVED_LABEL, Priority, Repository, Spec
from jobs.spec.paths import SKY_WORKDIR, PathReader
from jobs.spec.resources import read_requests
from jobs.spec.variables import read_variables, stored_fields, written_values
from jobs.spec.volumes import read_volumes

MAX_NAME = 100
MAX_NODES = 1000
MAX_PROBLEMS = 100
_NAME = f"(?=-*[a-z0-9])[a-z0-9-]{{1,{MAX_NAME}}}"
_NAME_RULE = f"letters from A to Z, digits and hyphens only, at most {MAX_NAME}"
_LABEL_KEY = re.compile(r"[A-Za-z][\w./-]{0,99}", re.ASCII)
_REQUIRED = {
    "name": "The job has no name. Add one, such as 'name: my-job'.",
    "resources": "The job has no resources. Add 'resources: {accelerators: H100:1}', or {} for a CPU job.",
    "run": "The job has nothing to run. Add its command, such as 'run: python train.py'.",
}


@dataclass(frozen=True)
class Parsed:
    spec: Spec | None  # None if there is any problem
    problems: list[Problem]
    matrix: Matrix = field(default_factory=dict, repr=False)  # With one, `spec` is a sweep's first job.


def parse_spec(text: str, uploads: Collection[str] | None = None) -> Parsed:
    """`uploads` are the attached paths, and each local path becomes one of them. None skips that."""
    try:
        document = yamlfiles.load(textfiles.normalise(text))
    except Refusal as refusal:
        return Parsed(None, refusal.problems)
    if not isinstance(document.root, yamlnodes.Mapping):
        message = "A spec is lines of 'key: value', with at least name, resources and run. Add those."
        return Parsed(None, [Problem("invalid", message, line=document.root.line if document.root else 1)])
    root = SpecValue(document.root, document.root.line, document.problems, lines={})
    matrix = take_matrix(root)
    spec = _read_spec(root, uploads)
    problems = sorted(dict.fromkeys(root.problems), key=lambda problem: problem.line or 0)
    if len(problems) > MAX_PROBLEMS:
        more = len(problems) - MAX_PROBLEMS
        message = f"There are {more} more problems from here on. Fix those above first."
        problems[MAX_PROBLEMS:] = [Problem("too_many_problems", message, line=problems[MAX_PROBLEMS].line)]
    return Parsed(None if problems else spec, problems, matrix)


def _read_spec(root: SpecValue, uploads: Collection[str] | None) -> Spec:
    top = root.known(schema.SPEC)
    resources = top["resources"].known(schema.RESOURCES) if "resources" in top else {}
    requests, ordered = read_requests(resources, top.get("cloud"))
    envs, secrets = read_variables(top.get("envs"), top.get("secrets"))
    stored = stored_fields({**envs, **secrets})
    paths = PathReader({**envs, **secrets}, uploads)
    workdir = paths.workdir(top["workdir"]) if "workdir" in top else None
    mounts = paths.mounts(top["file_mounts"], "workdir" in top) if "file_mounts" in top else {}
    loose_files = frozenset() if "workdir" in top else paths.loose_files()
    if loose_files:
        workdir = paths.unused_folder()
        if SKY_WORKDIR in mounts:
            message = (
                f"No mount names {shown(min(loose_files))}, and {SKY_WORKDIR} is taken. Mount or remove it."
            )
            top["file_mounts"].report("conflict", message)
    priority = resources.get("priority_class")
    priority_name = priority and priority.choice(schema.RESOURCES["priority_class"].values)
    name = top["name"].word(_NAME, _NAME_RULE) if "name" in top else None
    run = top["run"].text() if "run" in top else ""
    setup = top["setup"].text() if "setup" in top else ""
    num_nodes = top["num_nodes"].integer(1, MAX_NODES) if "num_nodes" in top else None
    label_blocks = [parent["labels"] for parent in (top, resources) if "labels" in parent]
    spec = Spec(
        name=name or "",
        run=run or "",
        requests=requests,
        ordered=ordered,
        num_nodes=num_nodes or 1,
        setup=setup or "",
        setup_once=bool("setup_once" in top and top["setup_once"].boolean()),
        scheduling_timeout=_read_scheduling_timeout(top["job"]) if "job" in top else None,
        priority=Priority(priority_name) if priority_name else None,
        labels=_read_labels(label_blocks),
        envs=written_values(envs),
        secrets=written_values(secrets) | dict.fromkeys(stored, HIDDEN),
        stored=stored,
        workdir=workdir if isinstance(workdir, str) else None,
        repository=workdir if isinstance(workdir, Repository) else None,
        loose_files=loose_files,
        mounts=mounts,
        volumes=read_volumes(top["volumes"], paths, mounts) if "volumes" in top else {},
        hooks=read_hooks(top["config"]) if "config" in top else (),
        lines=root.lines,
        **read_limits(top, *(block.pairs("") for block in label_blocks if block.is_mapping)),
    )
    missing = {
        "name": "name" not in top,
        "resources": "resources" not in root.lines,
        "run": run is not None and not run.strip() and not spec.is_dev,
    }
    for key in filter(missing.get, missing):
        root.problems.append(Problem("required", _REQUIRED[key], key, root.lines.get(key, root.line)))
    return spec


def _read_scheduling_timeout(job: SpecValue) -> str | None:
    value = job.known(schema.JOB).get("wait_for_scheduling_timeout")
    time = value and value.positive("([0-9]{1,9})(?P<unit>[smhdw])?", "a time such as 90s, 30m or 2h")
    return f"{time.number}{time.unit}" if time else None


def _read_labels(blocks: list[SpecValue]) -> dict[str, str]:
    labels: dict[str, str] = {}
    for block in blocks:
        block.lines.setdefault("labels", block.line)
        for key, value in block.pairs("team: search").items():
            value.lines.setdefault(f"labels.{key}", value.line)
            text = _read_label(key, value)
            if text is not None and labels.setdefault(key, text) != text:
                value.report("conflict", f"The label {key} has another value under labels. Keep one.")
        if len(labels) > MAX_LABELS:
            block.report("too_large", f"A job may have {MAX_LABELS} labels. Keep fewer.")
    return labels


def _read_label(key: str, value: SpecValue) -> str | None:
    if RESERVED_LABEL.match(key):
        value.report(
            "not_allowed", f"The label {shown(key)} is not allowed: the platform sets it. Remove it."
        )
    elif not _LABEL_KEY.fullmatch(key):
        value.report("invalid", f"{shown(key)} is no label. Start with a letter; then use a-z 0-9 _ - . /")
    elif key == DEV_LABEL:
        return "true" if value.boolean() else "false"
    else:
        text = value.text()
        if text is not None and len(text) > MAX_VALUE_LENGTH:
            value.expected(f"at most {MAX_VALUE_LENGTH} characters")
        return "" if yamlnodes.is_empty(value.node) else text and text.strip()
    return None
