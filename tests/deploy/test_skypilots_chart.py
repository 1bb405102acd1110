"""`sky_policy --helm`, and its hook as SkyPilot's chart runs it: indented, in the shell of the server."""

import io
import json
import os
import subprocess
import sys
import sysconfig
import venv
from urllib.parse import urlencode

import pytest
import yaml
from django.core.management import CommandError, call_command
from django.db import connection

TOKEN = "0123456789abcdef" * 4
THEIRS = {"preDeployHook": "echo theirs > ~/hook", "extraEnvs": [{"name": "A", "value": "1"}]}
POD = """
script: |
  set -e
  {{ .Values.apiService.preDeployHook | nindent 2 }}
  IS_SKYPILOT_SERVER=true exec python3 -c "$SERVER"
"""
SERVER = """
import json, os, pathlib, sky
from sky.server import plugins
plugins.load_plugins(plugins.ExtensionContext(context=plugins.PluginContext.EXECUTOR))
import gpuplatform_policy
print(json.dumps({
    "config": sky.skypilot_config.to_dict(),
    "plugins": [type(plugin).__module__ for plugin in plugins.get_plugins()],
    "platform": json.loads(pathlib.Path(gpuplatform_policy.__file__).with_suffix(".json").read_text()),
    "variables": list(os.environ),
}))
"""
INSIDE = {"controller": {"consolidation_mode": True}}
OURS = {"admin_policy": "gpuplatform_policy.Policy", "jobs": INSIDE, "serve": INSIDE}


@pytest.fixture
def values_for(settings, monkeypatch):
    settings.SKY_POLICY_TOKEN = TOKEN

    def run(present):
        monkeypatch.setattr(sys, "stdin", io.StringIO(present))
        call_command("sky_policy", helm=True, url="https://gpu.example/$$", stdout=(out := io.StringIO()))
        return out.getvalue()

    return run


@pytest.fixture
def start_server(helm, values_for, tmp_path):
    """With `tmp_path` as its home, and a Python whose packages it may add to."""
    (tmp_path / "chart" / "templates").mkdir(parents=True)
    (tmp_path / "chart" / "Chart.yaml").write_text("{apiVersion: v2, name: server, version: 1.0.0}")
    (tmp_path / "chart" / "templates" / "pod.yaml").write_text(POD)
    rendered = helm("template", tmp_path / "chart", values=values_for(json.dumps({"apiService": THEIRS})))
    script = yaml.safe_load(rendered.stdout)["script"].replace("$$", "$")  # as Kubernetes does
    venv.create(tmp_path / "python", symlinks=True)
    (packages,) = tmp_path.glob("python/lib/*/site-packages")
    (packages / "sky.pth").write_text(sysconfig.get_path("purelib"))
    (packages / "their_plugin.py").write_text(
        "from sky.server.plugins import BasePlugin\nclass Plugin(BasePlugin):\n def install(self, _): pass"
    )
    (tmp_path / ".sky").mkdir()

    def start(server=SERVER, **more):
        env = {
            name: os.environ[name]
            for name in ("SKYPILOT_DISABLE_USAGE_COLLECTION", "AWS_EC2_METADATA_DISABLED")
        }
        env |= {"HOME": str(tmp_path), "TMPDIR": str(tmp_path), "PATH": f"{tmp_path}/python/bin:{os.defpath}"}
        env |= {"GPUPLATFORM_POLICY_TOKEN": TOKEN, "SERVER": server, **more}
        result = subprocess.run(["sh", "-c", script], env=env, cwd=tmp_path, capture_output=True, text=True)
        assert result.returncode == 0, result.stderr
        return json.loads(result.stdout.splitlines()[-1]) | {"log": result.stdout}

    return start


def test_the_values_keep_the_releases_own_and_hold_no_secret(values_for):
    first = values_for(json.dumps({"apiService": THEIRS | {"dbConnectionString": "hunter2"}}))
    assert values_for(first) == first
    added = json.loads(first)["apiService"]
    assert added["preDeployHook"].startswith(THEIRS["preDeployHook"] + "\n")
    assert [variable["name"] for variable in added["extraEnvs"]] == ["A", "GPUPLATFORM_POLICY_TOKEN"]
    assert (TOKEN in first, "hunter2" in first) == (False, False)
    assert len(json.loads(values_for("null\n"))["apiService"]["extraEnvs"]) == 1


@pytest.mark.parametrize("present", ["", "USER-SUPPLIED VALUES:\nnull", "[1]", '{"apiService": 1}'])
def test_without_the_releases_values_nothing_is_printed(values_for, present):
    with pytest.raises(CommandError, match="helm get values RELEASE -o json"):
        values_for(present)


def test_a_token_that_no_secret_can_hold_yet_is_refused(values_for, settings):
    settings.SKY_POLICY_TOKEN = ""
    with pytest.raises(CommandError, match="Set GPUPLATFORM_POLICY_TOKEN"):
        values_for("null")


@pytest.mark.slow
def test_a_server_that_ran_before_gains_the_policy_and_keeps_its_own_settings(start_server, tmp_path):
    config = {"allowed_clouds": ["kubernetes"], "admin_policy": "their.Policy"}
    (tmp_path / ".sky" / "config.yaml").write_text(json.dumps(config))
    (tmp_path / ".sky" / "plugins.yaml").write_text(theirs := "plugins: [{class: their_plugin.Plugin}]")
    server = start_server()
    assert server["config"] == config | OURS
    assert "replaces" in server["log"]
    assert server["plugins"] == ["their_plugin", "gpuplatform_policy"]
    assert server["platform"]["url"] == "https://gpu.example/$$/api/v1/sky/policy/"
    assert server["platform"]["token"] == TOKEN
    assert "GPUPLATFORM_POLICY_TOKEN" not in server["variables"]
    assert (tmp_path / "hook").read_text() == "theirs\n"
    assert (tmp_path / ".sky" / "plugins.yaml").read_text() == theirs


@pytest.mark.slow
@pytest.mark.thorough
def test_a_separate_controller_keeps_its_services(start_server, tmp_path):
    start_server("""
from sky import global_user_state as state
with state.initialize_and_get_db().begin() as database:
    database.execute(state.cluster_table.insert().values(name="sky-serve-controller-1"))
print("{}")
""")
    (tmp_path / ".sky" / "config.yaml").write_text("")
    server = start_server()
    assert server["config"] == {"admin_policy": OURS["admin_policy"], "jobs": INSIDE}
    assert "Take sky-serve-controller-1 down" in server["log"]


@pytest.mark.slow
@pytest.mark.thorough
def test_a_config_that_is_kept_in_postgresql_is_changed_there(start_server, tmp_path, transactional_db):
    ours = connection.get_connection_params()
    name = f"{ours['dbname']}_sky"
    place = urlencode({key: ours[key] for key in ("host", "port", "user", "password") if ours.get(key)})
    connection.cursor().execute(f'CREATE DATABASE "{name}"')
    try:
        assert start_server(SKYPILOT_DB_CONNECTION_URI=f"postgresql:///{name}?{place}")["config"] == OURS
    finally:
        connection.cursor().execute(f'DROP DATABASE "{name}" WITH (FORCE)')
    assert (tmp_path / ".sky" / "config.yaml").read_text() == "{}"
