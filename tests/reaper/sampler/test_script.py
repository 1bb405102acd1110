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
