from dataclasses import replace

from jobs.catalog.models import Cluster
from jobs.kueue.layout import JOB_SERVICE_ACCOUNT, PRIORITY_LABEL, Cohort, cohort_for
from jobs.policy.base import Option, Outcome, Plan, Policy, Submission, changed
from jobs.spec.model import Priority


class KueuePolicy(Policy):
    """On a Kueue cluster a job waits in its team's queue; every emergency, and nothing else, in its own."""

    name = "kueue"

    def apply(self, plan: Plan, submission: Submission) -> Outcome | None:
        names = {option.offer.cluster for option in plan.options} - {""}
        clusters = {cluster.name: cluster for cluster in Cluster.objects.filter(name__in=names, kueue=True)}
        if not clusters or plan.cost_owner is None:
            return None
        team = plan.cost_owner.team.name
        options: list[Option] = []
        queues: dict[str, dict[str, None]] = {}
        warnings: list[str] = []
        for option in plan.options:
            if cluster := clusters.get(option.offer.cluster):
                accelerator = option.offer.placement.accelerator
                cohort = cohort_for(cluster, accelerator)
                is_emergency = plan.priority is Priority.EMERGENCY
                queue = cohort.emergency_queue if is_emergency else cohort.team_queue(team)
                queues.setdefault(cluster.name, {})[queue] = None
                warnings += _warnings(option, cohort, None if is_emergency else team)
                option = _queued(option, queue, plan.priority)
            options.append(option)
        message = " ".join(f"On {site} it joins queue {' or '.join(own)}." for site, own in queues.items())
        return changed(replace(plan, options=tuple(options)), message, *dict.fromkeys(warnings))


def _queued(option: Option, queue: str, priority: Priority) -> Option:
    # A bare queue label would make no pod group, and `resources.priority_class` only writes an annotation.
    injected = option.config.get("kubernetes", {}).get("remote_identity")
    settings = {"kueue": {"local_queue_name": queue}, "remote_identity": injected or JOB_SERVICE_ACCOUNT}
    return option.adding(labels={PRIORITY_LABEL: priority.value}, config={"kubernetes": settings})


def _warnings(option: Option, cohort: Cohort, team: str | None) -> list[str]:
    gpus, gpu, site = option.offer.placement.gpus, cohort.accelerator, option.offer.site
    if gpus > cohort.gpus:
        return [f"The queues of {site} hold {cohort.gpus} {gpu} in all, so it would wait there for ever."]
    if team is not None and gpus > (quota := cohort.quotas.get(team, 0)):
        return [f"Team {team}'s quota on {site} is {quota} {gpu}, so it borrows there and may be preempted."]
    return []
