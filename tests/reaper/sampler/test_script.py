import os
import subprocess

import psutil

from reaper.sampler.policy import script
from tests.support.stack import wait_until


def test_the_sampler_is_no_child_of_the_job_even_while_slurm_is_slow_to_start_it(tmp_path, settings):
    """SkyPilot notes a script's descendants every second, and ends them when the script ends."""
    srun, family = tmp_path / "srun", tmp_path / "family"
    # A step that never starts: it waits for the test's signal, and then reports success.
    srun.write_text(
        f"#!/bin/sh\necho $$ > {family}.new && mv {family}.new {family}\nread _ < {tmp_path}/go\nexit 0\n"
    )
    srun.chmod(0o755)
    os.mkfifo(tmp_path / "go")
    env = {"PATH": f"{tmp_path}:{os.defpath}", "TMPDIR": str(tmp_path), "SLURM_JOB_ID": "1"}
    text = script(settings.PUBLIC_URL).replace("{1..25}", "{1..3000}")
    with subprocess.Popen(["bash", "-c", text], env=env, start_new_session=True) as job:
        try:
            step = psutil.Process(int(wait_until(lambda: family.exists() and family.read_text(), "srun")))
            wait_until(lambda: step not in psutil.Process(job.pid).children(recursive=True), "an orphan", 30)
            assert job.poll() is None
        finally:
            os.killpg(job.pid, 9)
            (tmp_path / "go").write_text("\n")


# Each call reads one more than the last.
NVIDIA_SMI = """#!/bin/bash
echo >> "$TMPDIR/calls"
echo "0, GPU-a, $(wc -l < "$TMPDIR/calls"), 70, 700"
"""
# The first two reports get no answer.
CURL = """#!/bin/bash
echo >> "$TMPDIR/tries"
tries=$(wc -l < "$TMPDIR/tries")
((tries <= 2)) && exit 7
echo "$(grep -o 'age=[0-9]*' <<<"$*")" $(cut -d, -f3) >> "$TMPDIR/received"
((tries < 6)) && echo 1 || { touch "$TMPDIR/done"; echo stop; }
"""


def test_reports_wait_out_an_outage_and_each_is_sent_once_with_its_age(tmp_path, settings):
    for name, text in (("nvidia-smi", NVIDIA_SMI), ("curl", CURL)):
        (tmp_path / name).write_text(text)
        (tmp_path / name).chmod(0o755)
    env = {"PATH": f"{tmp_path}:{os.defpath}", "TMPDIR": str(tmp_path)}
    text = script(settings.PUBLIC_URL).replace("every=30", "every=2")
    subprocess.run(["bash", "-c", text], env=env, check=True)
    wait_until((tmp_path / "done").exists, "four reports")

    reports = [line.removeprefix("age=").split() for line in (tmp_path / "received").read_text().splitlines()]
    newest, older, oldest, _ = (int(age) for age, *_ in reports)
    assert newest < older < oldest
    calls = len((tmp_path / "calls").read_text())
    assert sorted(int(use) for _, *uses in reports for use in uses) == list(range(1, calls + 1))
