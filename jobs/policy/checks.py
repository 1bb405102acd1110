from ipaddress import ip_network
from typing import Any

from django.conf import settings
from django.core.checks import CheckMessage, Error
from django.utils.module_loading import import_string

from jobs.policy.base import Policy

HINT = "GPUPLATFORM_POLICIES lists classes by dotted path, such as acme.TicketPolicy, on PYTHONPATH."


def check_company_policies(**kwargs: Any) -> list[CheckMessage]:
    """A mistake in the setting stops the start, and not the first job."""
    errors = {path: _error(path) for path in settings.COMPANY_POLICIES}
    return [
        Error(f"The policy {path} {error}.", HINT, id="jobs.E001") for path, error in errors.items() if error
    ]


def _error(path: str) -> str | None:
    try:
        policy = import_string(path)()
    except (ImportError, TypeError) as error:
        return f"cannot be loaded: {error}"
    if not isinstance(policy, Policy):
        return "is no subclass of jobs.policy.base.Policy"
    return None if getattr(policy, "name", None) else "has no `name`"


def check_policy_callers(**kwargs: Any) -> list[CheckMessage]:
    try:
        for network in settings.SKY_POLICY_OPEN_TO:
            ip_network(network)
    except ValueError as error:
        hint = "List addresses or networks, such as 10.0.4.7,10.1.0.0/24."
        return [Error(f"GPUPLATFORM_POLICY_OPEN_TO: {error}.", hint, id="jobs.E002")]
    return []
