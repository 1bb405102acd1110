from dataclasses import replace

from django.utils import timezone

from gpuplatform.core import hooks
from gpuplatform.core.money import plain
from gpuplatform.core.problems import Refusal
from jobs.admission import approval, caps
from jobs.admission.amounts import of_plan
from jobs.admission.holdings import Holding
from jobs.admission.policy import ApprovalPolicy, CapsPolicy, team_id_of
from jobs.capacity.pools import committed_clusters
from jobs.capacity.room import Room, count_in_batch, room_for
from jobs.catalog.placement import LOCAL, SLURM
from jobs.lifecycle import backlog
from jobs.models import Job
from jobs.policy.base import Option, Outcome, Plan, Policy, Stage, Submission, changed, passed
from jobs.policy.pipeline import PipelineRun
from jobs.spec.model import Priority

STARTS_NOW, SOME_START, WAITS, UNKNOWN = "starts_now", "some_start", "waits", "start_unknown"


class OwnGpusPolicy(Policy):
    """A committed cluster with room goes first, whatever its rate, of the offers that rules have left."""

    name = "own_gpus"

    def apply(self, plan: Plan, submission: Submission) -> Outcome | None:
        own = [option for option in _equally_wanted(plan) if _is_on_cluster_gpus(option)]
        if not own or submission.has_machines or len({option.offer.site for option in plan.options}) == 1:
            return None
        committed = committed_clusters() - plan.left
        own = [option for option in own if option.offer.cluster in committed]
        if not own:
            return None
        job = None
        if submission.stage is Stage.DISPATCH:
            job = Job.objects.filter(remote_name=submission.remote_name).only("state").first()
        allowed, reasons = _within_caps_and_approval(plan, submission), []
        for option in own:
            site, room = option.offer.site, room_for(option, plan.priority, job)
            fits = room.fits(option) if room else None
            if fits and option in allowed and _is_within_budgets(option, plan, submission):
                options = (option, *(other for other in plan.options if other is not option))
                message = f"{site} has room and is paid for already, so it goes before any rented offer."
                return changed(replace(plan, options=options), message)
            if fits:
                reasons.append(f"{site} has room, but a cap, a budget or approval bars its rate.")
            elif fits is None:
                reasons.append(f"{site} is paid for already, but whether it has room is not known.")
            else:
                reasons.append(f"{site} is paid for already, but has no room for this job now.")
        return passed(" ".join([*dict.fromkeys(reasons), "So price decides."]))


def has_lost_its_room(job_id: int, result: PipelineRun) -> bool:
    """Under `lock_starts`. Workers run the policies side by side, and several may have seen the same GPUs."""
    if not _is_on_own_gpus(result):
        return False
    option = result.plan.options[0]
    room = room_for(option, result.plan.priority, Job.objects.only("state").get(pk=job_id))
    return room is not None and not room.fits(option)


def place_another(result: PipelineRun) -> bool:
    """Within `placing_together`, count one more job that is placed alike. False once that needs a new run."""
    option = result.plan.options[0]
    room = room_for(option, result.plan.priority)
    if room and _is_on_own_gpus(result) and not room.fits(option):
        return False
    count_in_batch(option, result.plan.priority)
    return True


def _is_on_own_gpus(result: PipelineRun) -> bool:
    plans = [each.plan for each in result.outcomes if each.policy == OwnGpusPolicy.name and each.plan]
    return bool(plans) and plans[0].options[0].offer == result.plan.options[0].offer


def _is_on_cluster_gpus(option: Option) -> bool:
    return option.offer.cluster not in ("", LOCAL) and option.offer.placement.gpus > 0


def _equally_wanted(plan: Plan) -> list[Option]:
    """A job's own order of choices beats this rule, as it beats price."""
    return [each for each in plan.options if not plan.spec.ordered or each.request is plan.options[0].request]


def _within_caps_and_approval(plan: Plan, submission: Submission) -> tuple[Option, ...]:
    """A job that could run at once elsewhere must not come to wait for a lead."""
    for policy in (CapsPolicy(), ApprovalPolicy()):
        outcome = policy.apply(plan, submission)
        plan = outcome.plan if outcome and outcome.plan else plan
    return plan.options


def _is_within_budgets(option: Option, plan: Plan, submission: Submission) -> bool:
    """A job that its budgets cover at the cheapest offer must not be refused for a dearer one."""
    if option is plan.options[0] or plan.priority is Priority.EMERGENCY:
        return True
    try:
        hooks.check_together([replace(plan, options=(option,))] * submission.together, submission)
    except Refusal:
        return False
    return True


class StartPolicy(Policy):
    """Tells a preview whether the job would start now. Its outcome's `code` is the answer in a word."""

    name = "start"

    def apply(self, plan: Plan, submission: Submission) -> Outcome | None:
        if not plan.options or submission.from_sky:
            return None
        outcome = None
        if submission.stage is Stage.PREVIEW:
            code, message = _outlook(plan, submission)
            outcome = replace(passed(message), code=code)
        count_in_batch(plan.options[0], plan.priority)
        return outcome


def _outlook(plan: Plan, submission: Submission) -> tuple[str, str]:
    option = plan.options[0]
    site = option.offer.site
    if hold := _held_for(plan, submission):
        return WAITS, f"It would wait for {hold}."
    if site == LOCAL:
        return STARTS_NOW, "The local runner would start it now."
    if not option.offer.cluster:
        return UNKNOWN, f"Whether it would start now is not known, as {site} does not say what is free."
    room = room_for(option, plan.priority)
    if room is None:
        return UNKNOWN, f"Whether it would start now is not known, as only the GPUs of {site} are counted."
    pool, fits = room.pool, room.fits(option)
    if fits is None:
        return UNKNOWN, f"Whether {site} has room for it now is not known. {pool.why_unknown}"
    free = f"{site} has {pool.free} of {pool.total} {pool.accelerator} free"
    if not fits and room.promised and (pool.free or 0) >= option.offer.placement.gpus:
        return WAITS, f"It would wait, unless it overtakes: {free}, but earlier jobs want them."
    if not fits:
        may_preempt = " Kueue may preempt other jobs for it." if pool.cluster.kueue else ""
        return WAITS, f"It would wait: {free}{_shortage(room, option)}.{may_preempt}"
    takes_slot = not plan.spec.is_dev and (pool.cluster.kueue or pool.cluster.cloud == SLURM)
    if takes_slot and not backlog.has_slot_for(plan.priority):
        return WAITS, f"It would wait its turn: {free}, but earlier jobs fill SkyPilot's launch slots."
    if (fitting := room.how_many(option, submission.together)) < submission.together:
        return SOME_START, f"{free}: room now for {fitting} of these {submission.together} jobs."
    return STARTS_NOW, f"It would start now: {free}."


def _held_for(plan: Plan, submission: Submission) -> str:
    if plan.priority is Priority.EMERGENCY or plan.cost_owner is None:
        return ""
    wants = Holding(submission.user.pk, team_id_of(plan), of_plan(plan))
    allowed = approval.allowed_price(wants.team_id, wants.user_id, None)
    if allowed is not None and wants.amount.usd_per_hour * submission.together > allowed:
        return "approval"
    short_of = caps.shortage(wants, caps.place_in_line(plan.priority, timezone.now()))
    return f"room under {short_of.rstrip('.')}" if short_of else ""


def _shortage(room: Room, option: Option) -> str:
    gpus = option.offer.placement.gpus
    if (room.pool.free or 0) < gpus:
        return f", and it needs {plain(gpus)}"
    if room.exceeds_allowance(option):
        return f", but our jobs may hold only {room.pool.allowance}"
    return ", but too few of its nodes have that many GPUs, CPUs and memory free"
