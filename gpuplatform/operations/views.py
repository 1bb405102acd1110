from django.http import HttpResponse
from django.shortcuts import redirect, render

from gpuplatform.accounts.access import is_admin, require
from gpuplatform.accounts.middleware import PageRequest
from gpuplatform.core.findings import Status
from gpuplatform.core.tasks import enqueue_on_commit
from gpuplatform.operations.health import checks, due_checks
from gpuplatform.operations.models import CheckResult

# The worst first, each with its label and its badge's class.
BADGES = {
    Status.FAILED: ("Failed", "error"),
    Status.WARNING: ("Warning", "warning"),
    Status.OK: ("OK", "success"),
    Status.OFF: ("Off", ""),
}


def health(request: PageRequest) -> HttpResponse:
    require(is_admin(request.user), "Only admins see the platform's health.")
    if request.method == "POST":
        CheckResult.objects.update(is_requested=True)
        return redirect("health")
    due = due_checks()
    if due:  # The page reloads its results until none is due, which also repeats a lost message.
        enqueue_on_commit("gpuplatform.operations.tasks.run_checks")
    stored = CheckResult.objects.in_bulk()
    results = [stored[name] for name in checks() if name in stored]
    rows = [
        (*badge, result.name, text)
        for status, badge in BADGES.items()
        for result in results
        for found, text in result.findings
        if found == status
    ]
    checked_at = min((result.checked_at for result in results), default=None)
    return render(request, "operations/health.html", {"rows": rows, "due": due, "checked_at": checked_at})
