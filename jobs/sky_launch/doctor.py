"""Whether the SkyPilot server answers us, and asks us before it launches."""

import json
from collections.abc import Iterator

import sky
from django.conf import settings

from gpuplatform.core.findings import Finding, failed, ok, warning
from jobs.backends.base import BackendError
from jobs.backends.skypilot.server import Rejected, Server, one_line
from jobs.sky_launch.protocol import NO_PLUGIN, PROBE_ANSWER, PROBE_NAME, SEPARATE_CONTROLLER

SECONDS = 60
INSTALL = "Run `gpuplatform sky_policy FOLDER`, and do as it says."
SETUP_FAULTS = {
    NO_PLUGIN: f"It lacks our plugin, so a client can skip every policy. {INSTALL}",
    SEPARATE_CONTROLLER.format("jobs"): (
        "Managed jobs are billed by estimate. Set jobs.controller.consolidation_mode: true in its config."
    ),
    SEPARATE_CONTROLLER.format("serve"): (
        "`sky serve` replicas are not billed. Set serve.controller.consolidation_mode: true in its config."
    ),
}


def check_server() -> Iterator[Finding]:
    server = Server(settings.SKYPILOT_API_SERVER_ENDPOINT, settings.SKYPILOT_SERVICE_ACCOUNT_TOKEN)
    try:
        health = server.get("/api/health", SECONDS)
        version = str(health.get("version") or "") if isinstance(health, dict) else ""
        if version.split(".")[:2] == sky.__version__.split(".")[:2]:
            yield ok(f"SkyPilot {version} answers.")
        elif version:
            yield warning(f"The server runs SkyPilot {version}. Run {sky.__version__} there, as here.")
        yield from _admin_policy(server)
    except BackendError as error:
        yield failed(f"{error} Check SKYPILOT_API_SERVER_ENDPOINT, and that the server runs.")


def _admin_policy(server: Server) -> list[Finding]:
    """Has a task validated that only our policy refuses. That tries the config, address and token at once."""
    probe = {"dag": json.dumps({"name": PROBE_NAME, "run": "true"}), "request_options": None}
    try:
        server.submit("/validate", probe, seconds=SECONDS)
    except Rejected as rejection:
        if rejection.status != 400:
            raise
        try:
            message = one_line(json.loads(rejection.body)["detail"]["message"], limit=400)
        except (ValueError, LookupError, TypeError):
            raise rejection from None
        if PROBE_ANSWER in message:
            faults = (warning(advice) for sign, advice in SETUP_FAULTS.items() if sign in message)
            return [ok("Its admin policy reaches this platform."), *faults]
        return [failed(f"Its admin policy does not work, so every launch fails: {message} {INSTALL}")]
    return [warning(f"It has no admin policy of ours, so `sky launch` passes no policy. {INSTALL}")]
