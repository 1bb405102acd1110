"""Who is not ready for the policies to be enforced, and why."""

from collections.abc import Iterable
from datetime import timedelta

from django.db.models import F
from django.utils import timezone

from gpuplatform.core.problems import Problem
from jobs.sky_launch.models import Readiness

# Without sign-in, a client may give any name.
MAX_USERS = 2000
KEPT_FOR = timedelta(days=90)
# A refusal's own text may quote the task, so only its code is stored.
CAUSES = {
    "cost_owner_missing": "No cost owner label",
    "cost_owner_invalid": "The cost owner is not their team's",
    "unknown_user": "No active user here",
    "not_allowed": "A field that is not allowed",
    "client_config": "Cluster settings in their own SkyPilot config",
    "no_offer": "No provider offers the machines",
    "unknown_provider": "A site that is not among the providers",
    "workspace_forbids": "A site that their workspace forbids",
    "budget_used_up": "A budget is used up",
    "budget_insufficient": "A budget cannot cover it",
    "group": "A task of their job group is not ready",
    "over_cap": "Larger than a cap",
    "cap_full": "No room under a cap",
    "needs_approval": "Its price needs approval",
    "backlog_full": "Too many jobs wait",
    "dev_cap": "Over the limits of a dev environment",
    "priority": "A priority that they may not use",
    "conflict": "The choices under resources conflict",
    "invalid": "An invalid value",
    "policy_error": "An error of ours, which is in the server's log",
}


def record(username: str, problems: Iterable[Problem] = ()) -> None:
    now = timezone.now()
    row, is_new = Readiness.objects.get_or_create(username=username[:150], defaults={"launched_at": now})
    changes: dict[str, object] = {"launches": F("launches") + 1, "launched_at": now}
    if codes := list(dict.fromkeys(each.code for each in problems if each.code != "label_spelling")):
        changes |= {"refusals": F("refusals") + 1, "refused_at": now, "causes": codes}
    Readiness.objects.filter(pk=row.pk).update(**changes)
    if is_new:
        surplus = Readiness.objects.order_by("-launched_at").values("pk")[MAX_USERS:]
        Readiness.objects.filter(pk__in=surplus).delete()


def forget_old() -> None:
    Readiness.objects.filter(launched_at__lt=timezone.now() - KEPT_FOR).delete()


def describe(codes: Iterable[str]) -> str:
    return "; ".join(CAUSES.get(code) or code.replace("_", " ").capitalize() for code in codes)
