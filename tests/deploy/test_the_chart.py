"""What Helm renders from our chart, and from the values in docs/helm.md."""

import base64
import json
import os
import re
import shlex
import subprocess

import pytest
import yaml
from django.core.management import call_command, get_commands, load_command_class

from gpuplatform import __version__
from gpuplatform.accounts.models import CostOwner
from gpuplatform.operations.probes import ROUTES
from gpuplatform.settings.unsafe import unsafe_settings
from jobs.sky_chart.values import SECRET, VARIABLE
from tests.support.deployment import DOCKERFILE, SERVICES
from tests.support.needs import ROOT, program

CHART = ROOT / "deploy" / "helm" / "gpuplatform"
MANUAL = (ROOT / "docs" / "helm.md").read_text()
DOCUMENTED = yaml.safe_load(re.search(r"```yaml\n(.*?)```", MANUAL, re.DOTALL)[1])
LEAST = {"url": "https://gpu.example.com", "image": {"repository": "localhost:5000/gpuplatform"}}
MOST = DOCUMENTED | {
    "env": {
        "GPUPLATFORM_API_CALLS_PER_MINUTE": 1000000,
        "WEBHOOK_ALLOW_PRIVATE": False,
        "OIDC_NAME": 'Our "$(HOME)": #1',
        "GPUPLATFORM_OTHER_HOSTS": "gpu.internal",
        "DATABASE_URL": {"secretKeyRef": {"name": "postgres", "key": "uri"}},
    },
    "filesSecret": "kubeconfigs",
    "caBundle": {"configMap": "trust"},
    "allowFrom": [{"podSelector": {}}],
    "nodeSelector": {"pool": "cpu"},
    "extraVolumes": [{"name": "policies", "configMap": {"name": "policies"}}],
    "extraVolumeMounts": [{"name": "policies", "mountPath": "/policies"}],
}
COMPONENTS = ["web", "worker", "scheduler", "migrate"]


def render(helm, values, release="gpuplatform"):
    result = helm("template", release, CHART, "--namespace=ops", values=json.dumps(values))
    assert result.returncode == 0, result.stderr
    found = filter(None, yaml.safe_load_all(result.stdout))
    return {(item["kind"], item["metadata"]["name"]): item for item in found}


def template(objects, component):
    kind = "Job" if component == "migrate" else "Deployment"
    return objects[kind, f"gpuplatform-{component}"]["spec"]["template"]


def container(objects, component):
    (only,) = template(objects, component)["spec"]["containers"]
    return only


def variables(objects, component="web"):
    listed = container(objects, component)["env"]
    return {variable["name"]: variable.get("value", variable.get("valueFrom")) for variable in listed}


@pytest.fixture(scope="module")
def most(helm):
    return render(helm, MOST)


@pytest.mark.parametrize("values", [{}, MOST], ids=["default", "most"])
def test_it_passes_lint(helm, values):
    result = helm("lint", "--strict", CHART, values=json.dumps(values))
    assert result.returncode == 0, result.stdout


def test_it_has_the_products_version():
    assert yaml.safe_load((CHART / "Chart.yaml").read_text())["appVersion"] == __version__
    assert f"/gpuplatform:{__version__} " in MANUAL


def test_it_owns_no_key_and_no_data(helm):
    assert sorted(render(helm, LEAST, "prod")) == [
        ("Deployment", "prod-gpuplatform-scheduler"),
        ("Deployment", "prod-gpuplatform-web"),
        ("Deployment", "prod-gpuplatform-worker"),
        ("Job", "prod-gpuplatform-migrate"),
        ("Service", "prod-gpuplatform"),
    ]


@pytest.mark.parametrize("component", COMPONENTS)
def test_every_pod_is_restricted_and_has_the_same_settings(most, component):
    pod, process = template(most, component)["spec"], container(most, component)
    user = int(re.search(r"^USER (\d+)", DOCKERFILE, re.MULTILINE)[1])
    wanted = {"runAsNonRoot": True, "runAsUser": user, "seccompProfile": {"type": "RuntimeDefault"}}
    assert wanted.items() <= pod["securityContext"].items()
    assert process["securityContext"] == {
        "allowPrivilegeEscalation": False,
        "readOnlyRootFilesystem": True,
        "capabilities": {"drop": ["ALL"]},
    }
    assert (pod["automountServiceAccountToken"], pod["nodeSelector"]) == (False, {"pool": "cpu"})
    assert process["resources"]["requests"].keys() == {"cpu", "memory"}
    mounts = {mount["mountPath"]: mount["name"] for mount in process["volumeMounts"]}
    assert sorted(mounts.values()) == sorted(volume["name"] for volume in pod["volumes"])
    workdir = re.findall(r"^WORKDIR (.+)", DOCKERFILE, re.MULTILINE)[-1]
    authorities = variables(most)["SSL_CERT_FILE"].removesuffix("/ca.crt")
    assert {workdir, "/tmp", "/etc/gpuplatform", "/policies", authorities} <= set(mounts)
    assert process["envFrom"] == [{"secretRef": {"name": "gpuplatform"}}]
    assert variables(most, component) == variables(most)


@pytest.mark.parametrize("component", ["web", "worker", "scheduler"])
def test_its_commands_are_those_that_are_run_from_the_compose_file(most, component):
    command = SERVICES[component]["command"].replace("--graceful-timeout=8", "--graceful-timeout=20")
    assert container(most, component)["command"] == shlex.split(command)


def test_its_probes_ask_what_the_product_answers(most):
    web = container(most, "web")
    assert {web[f"{kind}Probe"]["httpGet"]["path"] for kind in ("startup", "readiness", "liveness")} < {
        *ROUTES
    }
    ping = SERVICES["worker"]["healthcheck"]["test"][1].replace("$$", "$")
    assert container(most, "worker")["livenessProbe"]["exec"]["command"][-1] == f"exec {ping}"


def test_the_one_scheduler_is_alive_while_it_saves_its_schedule(most, tmp_path):
    spec = most["Deployment", "gpuplatform-scheduler"]["spec"]
    assert (spec["replicas"], spec["strategy"]) == (1, {"type": "Recreate"})
    probe = container(most, "scheduler")["livenessProbe"]["exec"]["command"]
    (tmp_path / "schedule.dat").touch()
    assert subprocess.run(probe, cwd=tmp_path).returncode == 0
    os.utime(tmp_path / "schedule.dat", (0, 0))
    assert subprocess.run(probe, cwd=tmp_path).returncode == 1


def test_the_hook_migrates_and_applies_the_documented_organisation(most, db, tmp_path):
    lines = [shlex.split(line) for line in container(most, "migrate")["command"][-1].splitlines()]
    assert [words[:2] for words in lines] == [["gpuplatform", "prepare"], ["gpuplatform", "apply"]]
    for _, name, *arguments in lines:
        load_command_class(get_commands()[name], name).create_parser("", name).parse_args(arguments)
    folder, file = os.path.split(lines[1][2])
    assert folder in [mount["mountPath"] for mount in container(most, "migrate")["volumeMounts"]]
    (tmp_path / file).write_bytes(base64.b64decode(most["Secret", "gpuplatform-organisation"]["data"][file]))
    call_command("apply", tmp_path / file)
    assert CostOwner.objects.get().name == "search/ranking"


def test_settings_arrive_as_they_were_written(most):
    assert {
        "GPUPLATFORM_API_CALLS_PER_MINUTE": "1000000",
        "WEBHOOK_ALLOW_PRIVATE": "false",
        "OIDC_NAME": 'Our "$$(HOME)": #1',  # Kubernetes reads $$ as $.
        "DATABASE_URL": MOST["env"]["DATABASE_URL"],
    }.items() <= variables(most).items()
    assert {"gpuplatform.ops.svc", "gpu.internal"} < {*variables(most)["GPUPLATFORM_OTHER_HOSTS"].split(",")}


def test_the_documented_secret_and_the_charts_variables_are_ours_and_safe_for_production(helm):
    secrets = re.search(r"kubectl create -f - (<<EOF.*?\nEOF\n)", MANUAL, re.DOTALL)[1]
    program("openssl")
    text = subprocess.run(["bash", "-c", f"cat {secrets}"], capture_output=True, text=True, check=True).stdout
    _, ours, skypilots = yaml.safe_load_all(text)
    assert skypilots["metadata"]["name"] == SECRET
    assert skypilots["stringData"] == {"token": ours["stringData"][VARIABLE]}
    settings = ours["stringData"] | variables(render(helm, DOCUMENTED))
    assert unsafe_settings(settings) == []
    known = re.findall(r"`([A-Z_]+)`", (ROOT / "docs" / "operating.md").read_text())
    assert settings.keys() - known == {"HOME"}


def test_the_ingress_leads_to_the_web_pods_alone(most):
    (rule,) = most["Ingress", "gpuplatform"]["spec"]["rules"]
    assert rule["host"] == "gpu.example.com"
    service = most["Service", rule["http"]["paths"][0]["backend"]["service"]["name"]]
    selector = service["spec"]["selector"].items()
    assert [
        name for name in COMPONENTS if selector <= template(most, name)["metadata"]["labels"].items()
    ] == ["web"]


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"url": ""}, "Set `url`"),
        ({"image": {}}, "Set `image.repository`"),
        ({"url": "http://gpu.example.com"}, "/url"),
        ({"url": "https://example.com/gpu"}, "/url"),
        ({"image": {"repository": "gpuplatform:1"}}, "/image/repository"),
        ({"ingres": {"enabled": True}}, "ingres"),
        ({"scheduler": {"replicas": 2}}, "replicas"),
        ({"web": {"processes": 0}}, "/web/processes"),
        ({"organisation": {"teams": []}}, "/organisation"),
        ({"env": {"OIDC_NAME": {"value": "x"}}}, "/env/OIDC_NAME"),
        ({"env": {"GPUPLATFORM_SECRET_KEY": "hunter2"}}, "env.GPUPLATFORM_SECRET_KEY is a secret"),
        ({"env": {"REDIS_URL": "redis://:hunter2@redis"}}, "env.REDIS_URL is a secret"),
    ],
)
def test_wrong_values_are_named(helm, values, message):
    result = helm("template", CHART, values=json.dumps(LEAST | values))
    assert (result.returncode, message in result.stderr, "hunter2" in result.stderr) == (1, True, False)


def test_the_platform_answers_at_the_documented_address_inside_the_cluster(helm):
    service, _, namespace = re.search(r"--url http://([\w.]+)", MANUAL)[1].partition(".")
    assert f"helm install -n {namespace} {service} " in MANUAL
    objects = render(helm, DOCUMENTED, service)
    assert ("Service", service) in objects
    assert f"{service}.ops" in variables(objects)["GPUPLATFORM_OTHER_HOSTS"].split(",")
