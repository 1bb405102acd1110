import re
import subprocess

import pytest

from jobs.models import Job
from jobs.spec.parse import parse_spec
from jobs.spec_templates.builtin import TITLES, builtin_templates
from jobs.spec_templates.changes import checked
from tests.support.catalog import set_up_sites


@pytest.mark.parametrize("key", TITLES)
@pytest.mark.parametrize("providers", ["[local]", "[aws, kube]"])
def test_each_is_admitted_as_the_page_opens_it(client, org, key, providers):
    set_up_sites(providers=providers)
    client.force_login(org.engineer)
    state = client.get("/jobs/new/", {"template": key}).context["state"]
    assert state["problems"] == []
    client.post("/jobs/new/", {"spec": state["text"]})
    jobs = Job.objects.filter(name__startswith=key, cost_owner=org.ranking, quoted_usd_per_hour__gt=0)
    assert jobs.count() == Job.objects.count() == (6 if key == "sweep" else 1)


@pytest.mark.parametrize("key", TITLES)
def test_its_scripts_are_sound_and_a_team_can_save_it_unchanged(key):
    text = builtin_templates()[key].spec
    spec = parse_spec(text).spec
    subprocess.run(["bash", "-n"], input=spec.setup + spec.run, text=True, check=True)
    for program in re.findall(r"<<'PYTHON'\n(.*?)\nPYTHON", spec.run, re.DOTALL):
        compile(program, key, "exec")
    assert checked(text).text == text


def test_the_notebook_listens_on_loopback_with_a_token_that_its_log_lacks(tmp_path):
    """A stand-in for Python shows how JupyterLab would be started."""
    python = tmp_path / ".venv/bin/python"
    python.parent.mkdir(parents=True)
    python.write_text('#!/bin/sh\n[ "$1" = -c ] && printf made-up-token || echo "$JUPYTER_TOKEN_FILE $*"\n')
    python.chmod(0o755)
    python.with_name("activate").write_text(f"PATH={python.parent}:$PATH")
    spec = parse_spec(builtin_templates()["notebook"].spec).spec
    env = {"HOME": str(tmp_path), "PATH": "/usr/bin:/bin", **spec.envs}
    log = subprocess.check_output(["bash", "-c", spec.run], cwd=tmp_path, env=env, text=True)
    token = tmp_path / ".jupyter-token"
    assert f"{token} -m jupyterlab --ip 127.0.0.1 " in log
    assert (token.read_text(), token.stat().st_mode & 0o777) == ("made-up-token", 0o600)
    assert "made-up-token" not in log
    assert "ports" not in spec.requests[0].extras
