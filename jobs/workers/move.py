"""A job that has waited too long for machines moves on to the next place that the policies allow.

Here a move is decided and its cancel is sent. The poll then ends it: see `jobs.moving.leaving`.
"""

import logging
import time
from datetime import timedelta
from typing import NamedTuple

from django.db import transaction
from django.db.models import F, Q
from django.db.models.functions import Coalesce
from django.utils import timezone

from jobs import lifecycle
from jobs.admission import gate
from jobs.admission.amounts import Amount, of_plan
from jobs.backends import SKYPILOT, get_backend
from jobs.backends.base import BackendError
from jobs.catalog.placement import Offer
from jobs.lifecycle import backlog
from jobs.lifecycle.transition import locked
from jobs.models import Job, Origin
from jobs.moving import names, reserving, waits
from jobs.moving.models import Move, PlacementRule, Wait
from jobs.moving.places import is_among, place_of
from jobs.states import ENDED, State, Stuck
from jobs.workers.dispatch import review_again
from jobs.workers.reconcile import STOP_AGAIN_AFTER, log_and_skip_errors

logger = logging.getLogger(__name__)

LOOK_AGAIN_AFTER = timedelta(minutes=1)
CANCEL_LOST_AFTER = timedelta(minutes=5)
SECONDS_TO_DECIDE = 20  # in one round
FURTHER_BACK_PER_ROUND = 20


class NextPlace(NamedTuple):
    offer: Offer
    demand: Amount
    obstacle: str  # why the job could not start there now, if it could not
    has_slot: bool  # Without one, a queued job would only join another line.


def move_on() -> None:
    if patience := PlacementRule.current().patience:
        deadline = time.monotonic() + SECONDS_TO_DECIDE
        for job in _overdue(patience):
            with log_and_skip_errors(job):
                _decide(job, patience)
            if time.monotonic() > deadline:
                break
    due = Q(cancelled_at=None) | Q(cancelled_at__lt=timezone.now() - STOP_AGAIN_AFTER)
    moves = Move.objects.under_way().filter(due).exclude(job__stuck=Stuck.FORGOTTEN)
    for move in moves.select_related("job"):
        with log_and_skip_errors(move.job):
            try:
                _cancel(move)
            except BackendError as error:
                logger.warning("The move of %s has to wait: %s", move.job, error)
                return


def _overdue(patience: timedelta) -> list[Job]:
    """Those that SkyPilot has, and those that wait in our backlog behind one of them."""
    now = timezone.now()
    jobs = Job.objects.filter(backend=SKYPILOT).annotate(since=Coalesce("wait__since", "created_at"))
    jobs = jobs.filter(since__lte=now - patience).defer("spec_text", "decisions")
    at_sites = jobs.filter(state__in=[State.PROVISIONING, State.RECOVERING])
    if not at_sites.exists():
        return []
    behind, plan = Q(pk__in=backlog.waiting_behind(at_sites).values("pk")), backlog.current_plan()
    # A job that has had machines may have left something at its site, and SkyPilot recovers it there.
    movable = jobs.filter(origin=Origin.SUBMITTED, attempts=None, user__is_active=True, stuck="")
    movable = movable.exclude(pk__in=Move.objects.under_way().values("job"))
    movable = movable.order_by(F("wait__checked_at").asc(nulls_first=True), "pk")
    in_front = movable.filter(Q(state=State.PROVISIONING) | behind & Q(pk__in=plan.waiting))
    # A backlog may be long, so the rest of it is looked at less often, and a few jobs at a time.
    further_back = movable.filter(behind).exclude(pk__in=[*plan.ready, *plan.waiting])
    return [
        *in_front.exclude(wait__checked_at__gt=now - LOOK_AGAIN_AFTER),
        *further_back.exclude(wait__checked_at__gt=now - patience)[:FURTHER_BACK_PER_ROUND],
    ]


@transaction.atomic
def _decide(seen: Job, usual_patience: timedelta) -> None:
    job, now = locked(seen.pk), timezone.now()
    if (job.state, job.remote_name) != (seen.state, seen.remote_name) or job.attempts.exists():
        return
    wait = waits.current(job)
    patience = waits.patience_at(wait, usual_patience)
    wait.checked_at = now
    if now - wait.since < patience:
        wait.save()
        return
    places = list(wait.places)
    following = _rehearse(job.pk, places)
    while following and not following.obstacle and not following.has_slot:
        places.append(following.offer.site)
        following = _rehearse(job.pk, places)
    if following and following.obstacle and not wait.is_explained:
        lifecycle.note(job, f"It cannot move on to {following.offer.where} for now. {following.obstacle}")
        wait.is_explained = True
    wait.save()
    if following is None or following.obstacle:
        return
    site, minutes = following.offer.site, f"{patience / timedelta(minutes=1):g}"
    waited = f"It got no machines on {job.site} in {minutes} minute{'' if minutes == '1' else 's'}"
    lifecycle.note(job, f"{waited}, so it moves on to {following.offer}.")
    reserving.reserve(_record(job, places, site), following.offer, following.demand)
    if job.state == State.QUEUED:
        lifecycle.redirect(job, site)
        waits.begin(job, [site])


def _record(job: Job, places: list[str], site: str) -> Move:
    name = job.remote_name if job.remote_id else ""
    return Move.objects.create(
        job=job, places=places, to_site=site, remote_name=name, remote_id=job.remote_id
    )


@transaction.atomic
def _rehearse(job_id: int, places: list[str]) -> NextPlace | None:
    """Make the move in the database alone, and undo it. None if there is nowhere else to go.

    So no job gives up its place in a queue only to be held by a cap, a budget or an approval.
    """
    job = locked(job_id)
    is_sent = job.state != State.QUEUED
    _record(job, places, job.site)
    if is_sent:
        lifecycle.queue_again(job, names.following(job.remote_name), job.site, "")
    result = review_again(job).result
    following = None
    if result and result.plan.options and not is_among(place_of(result.plan.options[0].offer), places):
        offer = result.plan.options[0].offer
        lifecycle.redirect(job, offer.site)
        obstacle = result.problems[0].message if result.problems else ""
        if not obstacle and not gate.may_start(job_id, result):
            obstacle = f"There it would be held: {locked(job_id).detail}"
        has_slot = is_sent or job_id in backlog.current_plan().ready
        following = NextPlace(offer, of_plan(result.plan), obstacle, has_slot)
    transaction.set_rollback(True)
    return following


def _cancel(move: Move) -> None:
    """A cancel cannot be taken back, so each follows a fresh look at the job."""
    backend, ref = get_backend(SKYPILOT), move.job.ref
    observation = backend.observe([ref]).get(ref.name)
    if observation is None or observation.state in ENDED:
        return
    if observation.state == State.STOPPING:
        if move.cancelled_at is None:
            return  # Someone else has ended it.
    elif observation.attempts or observation.state != State.PROVISIONING:
        if move.cancelled_at is None or timezone.now() - move.cancelled_at > CANCEL_LOST_AFTER:
            _withdraw(move)
        return
    now = timezone.now()
    # An outage before the first cancel does not count towards being stuck.
    began_at = move.began_at if move.cancelled_at else now
    if Move.objects.filter(pk=move.pk).update(began_at=began_at, cancelled_at=now):
        backend.stop(ref)


@transaction.atomic
def _withdraw(move: Move) -> None:
    job = locked(move.job_id)
    if Move.objects.under_way().filter(pk=move.pk).exists():
        reserving.release(move)
        move.delete()
        Wait.objects.filter(job=job).update(checked_at=timezone.now())
        lifecycle.note(job, f"It got machines on {job.site} after all, and stays.")
