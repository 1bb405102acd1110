"""SkyPilot's own code reads public task files, and reads back what the policies answer."""

import json
import os
import shutil
import subprocess
import sys

import pytest
import yaml

from gpuplatform.accounts.orgfile.apply import apply_file
from jobs.sky_launch.seal import seal_of
from tests.support.kueue import call_body, labelled, post
from tests.support.needs import ROOT, program, shared_data, unavailable

pytestmark = pytest.mark.slow

KEPT = ("name", "workdir", "file_mounts", "num_nodes", "service")


@pytest.fixture
def through_skypilot(tmp_path):
    if os.geteuid():
        unavailable("needs root, for a network namespace")
    shutil.copytree(shared_data("catalog"), tmp_path / ".sky/catalogs/v8")
    command = [program("unshare"), "--net", sys.executable, "-P", ROOT / "tests/rigs/sky_tasks.py"]

    def run(texts):
        env = {"HOME": str(tmp_path), "PATH": os.defpath, "SKYPILOT_DISABLE_USAGE_COLLECTION": "1"}
        result = subprocess.run(
            command, input=json.dumps(texts), capture_output=True, text=True, env=env, check=True
        )
        return json.loads(result.stdout.splitlines()[-1])

    return run


def test_a_file_that_worked_before_needs_only_its_label(through_skypilot):
    apply_file("providers: [aws, gcp, azure, lambda, nebius, oci, runpod, main]")
    sent = through_skypilot(
        {path.name: labelled(path.read_text()) for path in shared_data("specs").glob("*.y*ml")}
    )
    tasks = {name: yaml.safe_load(texts[0]) for name, texts in sent.items() if isinstance(texts, list)}
    replies = {name: post(call_body(task, kind="jobs.launch")) for name, task in tasks.items()}
    answers = {
        name: json.loads(reply.json())["task"] for name, reply in replies.items() if reply.status_code == 200
    }
    refused = {name: reply.text for name, reply in replies.items() if name not in answers}

    assert len(tasks) >= 95  # SkyPilot itself refuses a few
    assert refused == {}
    for name, texts in through_skypilot(answers).items():
        assert isinstance(texts, list), f"{name}: {texts}"
        governed = yaml.safe_load(texts[0])
        assert {key: governed.get(key) for key in KEPT} == {key: tasks[name].get(key) for key in KEPT}, name
        for part in ("envs", "secrets"):
            assert governed.get(part, {}).items() >= tasks[name].get(part, {}).items(), name
        for part in ("setup", "run"):
            assert governed.get(part, "").endswith(tasks[name].get(part, "")), name
        assert seal_of(governed), name
