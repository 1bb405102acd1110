"""Launches tasks through SkyPilot's SDK, in one process, as importing it is slow.

Reads cases as JSON: `task`, and optionally `config` (the client's own), `as_file` and launch `options`.
Prints each one's refusal, or the Pod that was made. A Pod never starts here, so its launch is then cancelled.
"""

import json
import subprocess
import sys
import time

import sky
from sky.skypilot_config import replace_skypilot_config, replace_skypilot_config_in_process

KUBECONFIG = sys.argv[1]


def pod_of(name):
    command = ["kubectl", f"--kubeconfig={KUBECONFIG}", "get", "pods", "--all-namespaces", "--output=json"]
    pods = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)["items"]
    return next((pod for pod in pods if pod["metadata"]["name"].startswith(f"{name}-")), None)


def outcome(name, case):
    # The first also sets SKYPILOT_CONFIG, which a client sends on to a server that it reaches on localhost.
    use = replace_skypilot_config if case.get("as_file") else replace_skypilot_config_in_process
    with use(sky.Config(case.get("config", {}))):
        request = sky.launch(sky.Task.from_yaml_config(case["task"]), name, **case.get("options", {}))
    while not (pod := pod_of(name)):
        if sky.api_status([request])[0].status not in ("PENDING", "RUNNING", "WAITING"):
            sky.get(request)
            return {"error": "It ended with no Pod."}
        time.sleep(0.5)
    sky.get(sky.api_cancel([request]))
    return {"pod": pod}


outcomes = {}
for name, case in json.load(sys.stdin).items():
    try:
        outcomes[name] = outcome(name, case)
    except Exception as error:
        outcomes[name] = {"error": str(error)}
print("\n" + json.dumps(outcomes))
