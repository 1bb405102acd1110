"""The policy, and the script that it adds."""

import os
import subprocess
from dataclasses import replace

import pytest

from jobs.backends import SKYPILOT
from jobs.catalog.placement import Offer, Placement
from jobs.logs import store
from jobs.logs.policy import OutputPolicy, OutputToken
from jobs.policy.base import Option, Plan, Stage, Submission
from jobs.policy.task import build_task
from jobs.spec.model import Request, Spec
from tests.support.organisation import make_job, make_organisation
from tests.support.stack import wait_until

# As SkyPilot runs a script: each line gets a prefix, and goes to a file.
AS_SKYPILOT = r"""set -o pipefail
bash -i "$0" 2>/dev/null | sed -u 's/^/\x1b[36m(train, pid=7)\x1b[0m /' > ~/sky_logs/1-train/run.log"""


def plan_on(cloud, run="true", **added):
    option = Option(Offer(Placement(cloud), cloud), Request(), **added)
    return Plan(Spec("train", run), options=(option,))


def run_as_job(script, user, home):
    submission = Submission(user, Stage.DISPATCH, remote_name="train")
    task = build_task(OutputPolicy().apply(plan_on("slurm", script), submission).plan, "train", None)
    (home / "sky_logs/1-train").mkdir(parents=True)
    (home / "run.sh").write_text(task["run"])
    env = {"PATH": os.defpath, "HOME": str(home), **task["secrets"]}
    command = ["bash", "-c", AS_SKYPILOT, home / "run.sh"]
    return subprocess.run(command, env=env, stdin=subprocess.DEVNULL, start_new_session=True, timeout=60)


def test_the_script_sends_all_output_and_the_last_lines_of_a_failure(live_server, settings, tmp_path):
    settings.PUBLIC_URL = live_server.url
    org = make_organisation()
    job = make_job(org.engineer, org.ranking, backend=SKYPILOT, remote_name="train", remote_id="1")
    script = 'echo "token=$GPUPLATFORM_OUTPUT_TOKEN"; sleep 2; wait; echo Traceback; exit 3'
    assert run_as_job(script, org.engineer, tmp_path).returncode == 3
    wait_until(lambda: "Traceback" in "".join(store.whole(job)), "the last line")
    assert "".join(store.whole(job)) == f"({job.name}) token=\n({job.name}) Traceback\n"


def test_a_job_runs_as_ever_while_the_platform_is_silent(org, tmp_path):
    assert run_as_job("sleep 2; wait; echo done", org.engineer, tmp_path).returncode == 0
    assert (tmp_path / "sky_logs/1-train/run.log").read_text().endswith(" done\n")


@pytest.mark.parametrize(("stage", "from_sky"), [(Stage.DISPATCH, False), (Stage.ADMISSION, True)])
def test_the_sender_comes_first_and_a_second_pass_changes_nothing(org, settings, stage, from_sky):
    settings.PUBLIC_URL = "https://gpu.test"
    submission = Submission(org.engineer, stage, from_sky, "train-1")
    once = OutputPolicy().apply(plan_on("k8s", before_setup={"copy": "echo copying"}), submission).plan
    assert list(once.options[0].before_setup) == ["output", "copy"]
    assert OutputToken.variable in once.spec.secrets
    assert OutputPolicy().apply(once, submission).plan == once
    previewed = OutputPolicy().apply(plan_on("k8s"), replace(submission, stage=Stage.PREVIEW)).plan
    assert (previewed.spec.secrets, previewed.options[0].before_setup) == ({}, {})


def test_no_sender_goes_where_it_is_of_no_use(org):
    assert OutputPolicy().apply(plan_on("local"), Submission(org.engineer)) is None
    assert "cannot reach" in OutputPolicy().apply(plan_on("aws"), Submission(org.engineer)).message
