"""Has the SkyPilot server validate a task that only our policy refuses.

That tries the server's config, our address and the token at once. The task also tells the policy the mode,
and what to look up with the server's kubeconfig. The refusal carries the answers.
"""

import hmac
import json
import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from django.conf import settings
from django.db import transaction
from django.utils import timezone

from gpuplatform.accounts.models import Organisation
from jobs.backends.base import BackendError
from jobs.backends.skypilot.server import Rejected, Server, one_line
from jobs.catalog.models import Workspace
from jobs.catalog.workspaces import limits_in
from jobs.sky_launch.install import accepted_tokens
from jobs.sky_launch.models import ServerSetup, SetupFault
from jobs.sky_launch.protocol import NO_PLUGIN, PROBE_ANSWER, PROBE_NAME, PROBE_REPORT, SEPARATE_CONTROLLER

logger = logging.getLogger(__name__)

SECONDS = 30
SECONDS_FOR_A_PLACE = 30
SIGNS = {
    NO_PLUGIN: SetupFault.NO_PLUGIN,
    SEPARATE_CONTROLLER.format("jobs"): SetupFault.JOBS_CONTROLLER,
    SEPARATE_CONTROLLER.format("serve"): SetupFault.SERVE_CONTROLLER,
}


@dataclass(frozen=True)
class ProbeResult:
    faults: list[SetupFault]
    message: str = ""
    # Empty unless our class answered, in a version that knows the mode.
    report: Mapping[str, Any] = field(default_factory=dict)


def connect() -> Server:
    return Server(settings.SKYPILOT_API_SERVER_ENDPOINT, settings.SKYPILOT_SERVICE_ACCOUNT_TOKEN)


def refresh() -> None:
    """A server that does not answer keeps its last findings."""
    server = connect()
    try:
        probe(server)
        read_workspaces(server)
    except BackendError as error:
        logger.warning("SkyPilot did not answer: %s", error)


def probe(server: Server, places: Sequence[Mapping[str, Any]] = ()) -> ProbeResult:
    mode = Organisation.current().sky_launch_mode
    ServerSetup.objects.update_or_create(id=1, defaults={"probed_at": timezone.now(), "sent_mode": mode})
    order = json.dumps({"mode": mode, "places": places})
    # Any user of the server can have a task validated.
    signatures = [
        hmac.new(token.encode(), order.encode(), "sha256").hexdigest() for token in accepted_tokens()
    ]
    task = {"name": PROBE_NAME, "run": json.dumps({"order": order, "signatures": signatures})}
    result = _read(validation_error(server, task, SECONDS + SECONDS_FOR_A_PLACE * len(places)))
    ServerSetup.objects.update(faults=result.faults, known_mode=result.report.get("mode", ""))
    return result


def validation_error(server: Server, task: Mapping[str, Any], seconds: float = SECONDS) -> str | None:
    try:
        server.submit("/validate", {"dag": json.dumps(task), "request_options": None}, seconds=seconds)
    except Rejected as rejection:
        if rejection.status != 400:
            raise
        try:
            return str(json.loads(rejection.body)["detail"]["message"])
        except (ValueError, LookupError, TypeError):
            raise rejection from None
    return None


def read_workspaces(server: Server) -> None:
    """The server lists only those that our account may see."""
    rows = [
        Workspace(key, config.get("name") or key, config.get("writable", True), limits_in(config))
        for key, config in server.fetch("/workspaces", SECONDS).items()
    ]
    with transaction.atomic():
        Workspace.objects.exclude(key__in=[row.key for row in rows]).delete()
        Workspace.objects.bulk_create(
            rows, update_conflicts=True, unique_fields=["key"], update_fields=["name", "is_open", "limits"]
        )


def _read(error: str | None) -> ProbeResult:
    if error is None:
        return ProbeResult([SetupFault.NO_POLICY])
    message, _, report = error.partition(PROBE_REPORT)
    faults = [fault for sign, fault in SIGNS.items() if sign in message]
    if PROBE_ANSWER not in message:
        faults = [SetupFault.BROKEN_POLICY]
    return ProbeResult(faults, one_line(message, limit=400), json.loads(report or "{}"))
