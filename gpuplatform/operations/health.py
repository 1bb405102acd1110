"""Runs `doctor`'s checks. They may take minutes, so the page shows what a worker has stored."""

from collections.abc import Callable, Iterable, Iterator
from datetime import timedelta

from django.core.exceptions import ImproperlyConfigured
from django.db import Error
from django.utils import timezone

from gpuplatform.core import clock, hooks
from gpuplatform.core.findings import Finding, failed
from gpuplatform.operations.logs import without_secrets
from gpuplatform.operations.models import CheckResult

FRESH_FOR = timedelta(minutes=15)


def checks() -> dict[str, Callable[[], Iterable[Finding]]]:
    return {name: check for app in hooks.installed() for name, check in app.checks.items()}


def run_check(name: str) -> Iterator[Finding]:
    """Each finding on one line, and without secrets."""
    for finding in _findings(name):
        yield Finding(finding.status, without_secrets(" ".join(finding.text.split())))


def due_checks() -> list[str]:
    settled = CheckResult.objects.filter(is_requested=False).values_list("name", "checked_at")
    fresh = {name for name, checked_at in settled if clock.is_fresh(checked_at, FRESH_FOR)}
    return [name for name in checks() if name not in fresh]


def store_due_checks() -> None:
    for name in due_checks():
        findings = [(finding.status, finding.text) for finding in run_check(name)]
        CheckResult(name, findings, timezone.now()).save()


def _findings(name: str) -> Iterator[Finding]:
    """One check's trouble must not hide the others' findings."""
    try:
        yield from checks()[name]()
    except Error:
        yield failed("Not checked, as it needs a database that answers and is migrated.")
    except ImproperlyConfigured as error:
        yield failed(str(error))
    except Exception as error:
        yield failed(f"The check itself broke: {error!r}")
