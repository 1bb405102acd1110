"""Task files that people really wrote, against our checks and against SkyPilot's own loader."""

import json
import re
import subprocess
import sys
from collections import Counter

import pytest

from gpuplatform.formats import textfiles, yamlfiles
from jobs.policy.task import build_task
from jobs.spec.edit import find, set_field
from jobs.spec.form import COST_OWNER, FIELDS, Change, apply_change, form_values
from jobs.spec.parse import parse_spec
from jobs.spec.uploads import confined, write_uploads
from tests.support.needs import shared_data
from tests.support.offline_skypilot import environment
from tests.support.specs import accepted, placed_as_asked

LOADER = """
import json, socket, sys

def offline(*args, **kwargs):
    raise OSError("the loader must not use the network")

socket.socket.connect = socket.socket.connect_ex = socket.getaddrinfo = offline
import sky

errors = {}
for name, config in json.load(sys.stdin).items():
    try:
        task = sky.Task.from_yaml_config(config)
        task.validate_name()
        task.expand_and_validate_workdir()
        task.expand_and_validate_file_mounts()
    except Exception as error:
        errors[name] = repr(error)
print(json.dumps(errors))
"""
EVERY_RESOURCE_KEY = """
  infra: aws/us-east-1/us-east-1a
  gpus: T4:0.5
  cpus: 2.5
  memory: 512MiB
  disk_size: 1 TiB
  disk_tier: HIGH
  network_tier: best
  image_id: {us-east-1: ami-0123}
  ports: [80, 8000-8010]
  job_recovery: {strategy: failover, max_restarts_on_errors: 2, recover_on_exit_codes: 3}
  autostop: {idle_minutes: 5, down: yes, wait_for: jobs}
  max_hourly_cost: $1.50
  labels: {Team: R&D, empty: ''}
  any_of: [{autostop: 2h, use_spot: true}, {autostop: false, job_recovery: failover}]
"""


@pytest.fixture(scope="module")
def files():
    return {
        path.name: textfiles.decode(path.read_bytes()) for path in sorted(shared_data("specs").glob("*.y*ml"))
    }


def completed(text):
    """With a name, a cost owner, and the values that it leaves to whoever runs it."""
    text = apply_change(set_field(text, ["name"], "public"), Change(COST_OWNER.split("."), "search/ranking"))
    text = text.replace("accelerators: $ACCELERATOR", "accelerators: tpu-v6e-4")
    for problem in parse_spec(text).problems:
        block, _, name = (problem.field or "").partition(".")
        if problem.code == "empty_value":
            text = set_field(
                text, [block, name, "name"] if block == "file_mounts" else [block, name], "given"
            )
        elif problem.code == "unknown_variable":
            text = set_field(text, ["envs", problem.message.split()[0][1:]], "given")
        elif problem.code == "required":
            text = set_field(
                text, *{"run": (["run"], "true"), "resources": (["resources", "cpus"], "1")}[block]
            )
    return text


def with_its_files(text, root):
    spec = parse_spec(text).spec
    paths = [spec.workdir, *(mount.source for mount in spec.mounts.values() if mount.is_local)]
    uploads = {confined(f"{path}/file"): b"" for path in paths if path}
    write_uploads(uploads, root)
    return parse_spec(text, uploads).spec


def test_each_file_is_accepted_or_refused_for_a_stated_reason(files):
    outcomes = Counter()
    for text in files.values():
        problems = parse_spec(completed(text)).problems
        outcomes[tuple(sorted((problem.code, problem.field) for problem in problems))] += 1
    assert outcomes == {
        (): 65,
        (("not_run", "service"),): 24,
        (("not_run", "execution"), ("several_documents", None)): 10,
        (("not_allowed", "config.gcp"),): 1,
        (("unknown_key", "resources.spot_recovery"),): 1,
    }


@pytest.mark.slow
def test_skypilots_loader_accepts_the_task_of_each_accepted_file(files, tmp_path):
    texts = {name: text for name, raw in files.items() if parse_spec(text := completed(raw)).spec}
    tasks = {
        name: build_task(placed_as_asked(with_its_files(text, tmp_path / name)), "public", tmp_path / name)
        for name, text in texts.items()
    }
    tasks["every key"] = build_task(
        placed_as_asked(accepted(resources=EVERY_RESOURCE_KEY)), "public", tmp_path
    )
    tasks["control"] = {"resources": {"memory": "64GiB"}}
    loader = subprocess.run(
        [sys.executable, "-c", LOADER],
        input=json.dumps(tasks),
        env=environment(tmp_path),
        capture_output=True,
        text=True,
    )
    assert loader.returncode == 0, loader.stderr
    errors = json.loads(loader.stdout.splitlines()[-1])
    assert "memory" in errors.pop("control")
    assert errors == {}
    assert len(texts) == 65


def test_the_form_can_change_every_field_of_each_file_and_keeps_its_comments(files):
    for name, text in files.items():
        edited = text
        read_only = form_values(yamlfiles.load(text).root)["read_only"]
        for field in (field for field in FIELDS if field not in read_only):
            edited = apply_change(edited, Change(field.split("."), "new"))
        assert find(yamlfiles.load(edited).root, ["run"]).text == "new", name
        for comment in re.findall(r"^#.*|(?<=\w)  # .*", text, re.MULTILINE):
            assert comment.strip() in edited, name
