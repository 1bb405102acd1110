"""The project as people install it, away from the checkout and without the development tools."""

import os
import shutil
import subprocess
import sys
import sysconfig
import venv
from importlib.metadata import distribution
from pathlib import Path

import pytest
import requests

from tests.support.dependencies import PROJECT, with_their_own
from tests.support.needs import ROOT, program
from tests.support.stack import Stack, wait_until

pytestmark = pytest.mark.slow

OUR_PACKAGES = Path(sysconfig.get_path("purelib"))
OFFLINE = ["--quiet", "--no-index", "--no-deps", "--no-build-isolation"]
SPEC = """\
name: hello
labels:
  showback_cost_owner_ref: platform/general
resources:
  accelerators: H100:1
run: sleep 1; echo the answer is $((6 * 7))
"""


def pip(*arguments):
    # The build backend is taken from this environment, so that nothing is downloaded.
    environment = os.environ | {"PYTHONPATH": str(OUR_PACKAGES)}
    subprocess.run([sys.executable, "-m", "pip", *arguments, *OFFLINE], env=environment, check=True)


def wheel(directory):
    pip("wheel", ROOT, "--wheel-dir", directory)
    return next(directory.glob("*.whl"))


def git_url(directory):
    """A repository of the working tree, since that may hold changes which are not committed yet."""
    copy = shutil.copytree(ROOT, directory / "repository", ignore=shutil.ignore_patterns(".*", "__pycache__"))
    git = [program("git"), "-C", copy, "-c", "user.name=test", "-c", "user.email=test@example.com"]
    for step in (["init", "-q"], ["add", "."], ["commit", "-q", "--no-gpg-sign", "-m", "Copy"]):
        subprocess.run([*git, *step], check=True)
    return f"git+{copy.as_uri()}"


def link_declared_dependencies(packages):
    distributions = [distribution(needed.name) for needed in with_their_own(PROJECT["dependencies"])]
    for name in {file.parts[0] for found in distributions for file in found.files} - {"..", "__pycache__"}:
        (packages / name).symlink_to(OUR_PACKAGES / name)


@pytest.mark.parametrize("source", [wheel, git_url])
def test_it_starts_serves_its_pages_and_runs_and_bills_a_job(source, tmp_path):
    environment = tmp_path / "venv"
    venv.create(environment, symlinks=True)
    pip("--python", environment, "install", "--ignore-installed", source(tmp_path))
    packages = next(environment.glob("lib/python*/site-packages"))
    assert {path.name for path in packages.iterdir() if "." not in path.name} == {
        *("gpuplatform", "jobs", "costs", "reaper")
    }
    link_declared_dependencies(packages)

    with Stack(command=[str(environment / "bin" / "gpuplatform")], env={"PYTHONPATH": ""}) as stack:
        assert stack.python("import jobs; print(jobs.__file__)").startswith(str(packages))
        for path in ("/accounts/login/", "/static/css/tokens.css", "/static/plotly/plotly.min.js"):
            assert requests.get(stack.url + path).status_code == 200

        api = stack.api()
        submitted = api.post("/api/v1/jobs/", json={"spec": SPEC})
        assert submitted.status_code == 201, submitted.text
        job = f"/api/v1/jobs/{submitted.json()['id']}/"
        wait_until(lambda: api.get(job).json()["state"] in ("succeeded", "failed"), "the job to end")
        assert api.get(job).json()["state"] == "succeeded"
        wait_until(lambda: "the answer is 42" in api.get(f"{job}logs/").text, "its log")

        def is_billed():
            records = api.get("/api/v1/costs/records/").json()["results"]
            return records and float(records[0]["total_usd"]) > 0

        wait_until(is_billed, "its cost")
