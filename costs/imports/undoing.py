"""Taking an import back. Open months lose its jobs, and what a closed month counted is corrected."""

from collections.abc import Collection
from typing import Any

from django.db import transaction
from django.db.models import SET_NULL, F, ForeignObjectRel, Q, QuerySet
from django.utils import timezone

from costs import ledger
from costs.imports.storage import BATCH
from costs.models import Correction, Entry, ExpiredClusterUsage, ExpiredUsage, Import
from gpuplatform.accounts.audit import audit
from gpuplatform.accounts.models import CostOwner, Team, User
from gpuplatform.core.bulk import batches
from gpuplatform.core.problems import Problem, Refusal
from gpuplatform.core.progress import progress_bar
from gpuplatform.notifications.models import Notification
from jobs.lifecycle import duplicates
from jobs.models import Attempt, Job, Origin
from jobs.states import State


@transaction.atomic
def request_undo(import_id: int, by: User | None) -> Import:
    """From here on, corrections and retention leave its jobs alone. Then `undo` does the work."""
    ledger.lock()
    record = Import.objects.filter(pk=import_id).first()
    if record is None:
        raise Refusal(Problem("not_found", f"There is no import {import_id}."), 404)
    if record.state == Import.State.UNDONE:
        raise Refusal(Problem("undone", f"Import {import_id} was undone already."), 409)
    if record.state == Import.State.IMPORTED:
        record.state, record.undone_by, record.tries = Import.State.UNDOING, by, 0
        record.save(update_fields=["state", "undone_by", "tries"])
    return record


def undo(record: Import) -> None:
    """It can be run again after a kill."""
    with ledger.bulk_change() as change:
        record.refresh_from_db()
        if record.state == Import.State.UNDOING and not record.is_undone:
            _Undo(record, change).run()
    # Deleting a team reads large tables, so it is not done while the ledger is locked.
    with transaction.atomic():
        ledger.exclude_bulk_changes(wait=True)
        _delete_unused_owners()
        Import.objects.filter(pk=record.pk, undone_at__isnull=False).update(state=Import.State.UNDONE)
    record.refresh_from_db()


class _Undo:
    def __init__(self, record: Import, change: ledger.BulkChange) -> None:
        self.record, self.change = record, change
        self.in_closed_month = Q(day__month_start__in=change.calendar.closed_months)
        self._correction: Correction | None = None

    def run(self) -> None:
        record = self.record
        job_ids = list(Job.objects.filter(import_id=record.pk).order_by("pk").values_list("pk", flat=True))
        for batch in batches(progress_bar(job_ids, desc="Removing jobs"), BATCH):
            counted = set(
                Entry.objects.filter(self.in_closed_month, job__in=batch).values_list("job", flat=True)
            )
            self._delete([job_id for job_id in batch if job_id not in counted])
            if counted:
                self._reverse(sorted(counted))
        self._take_back_expired()
        duplicates.forget_import(record.pk)
        record.undone_at = timezone.now()
        record.save(update_fields=["undone_at"])
        detail = {"id": record.pk, "jobs": record.jobs, "total_usd": record.total_usd}
        audit(record.undone_by, "history.undo", record.file, **detail)

    def correction(self) -> Correction:
        if self._correction is None:
            self._correction = Correction.objects.create(
                author=self.record.undone_by,
                change=f"Import {self.record.pk} undone.",
                reason=f"The jobs of {self.record.file} were taken back.",
            )
        return self._correction

    def _delete(self, job_ids: list[int]) -> None:
        self.change.erase(job_ids)
        Notification.objects.filter(job_id__in=job_ids).delete()
        Job.objects.filter(pk__in=job_ids).only("id").delete()

    def _reverse(self, job_ids: list[int]) -> None:
        """They stay, since a closed month's figures lead to them, and they give up their ids."""
        Attempt.objects.filter(job__in=job_ids).update(ended_at=F("started_at"))
        detail = (
            f"Import {self.record.pk} was undone. A closed month counted this job, so it stays at no cost."
        )
        Job.objects.filter(pk__in=job_ids).update(
            origin=Origin.UNDONE, origin_key="", import_id=None, detail=detail
        )
        self.change.post(job_ids, self.correction())

    def _take_back_expired(self) -> None:
        totals = self.record.expired_totals.all()
        self.change.erase_expired(totals.exclude(self.in_closed_month).iterator())
        counted = totals.filter(self.in_closed_month)
        if counted.exists():
            now = timezone.now()
            stand_in = Job.objects.create(
                name=f"expired jobs of import {self.record.pk}",
                origin=Origin.UNDONE,
                payer_ids=[None, *counted.exclude(team=None).values_list("team", flat=True).distinct()],
                state=State.CANCELLED,
                detail="It takes back what closed months counted of jobs that retention has removed.",
                created_at=now,
                ended_at=now,
            )
            self.change.reverse_expired(counted.iterator(), stand_in.pk, self.correction())
        totals.delete()
        ExpiredUsage.objects.filter(imported_in=self.record).delete()
        ExpiredClusterUsage.objects.filter(imported_in=self.record).delete()


def _delete_unused_owners() -> None:
    """Of every undone import, since one may have made a team that only a later one kept in use."""
    undone = Import.objects.filter(undone_at__isnull=False)
    team_ids = {pk for ids in undone.values_list("new_team_ids", flat=True) for pk in ids}
    owner_ids = {pk for ids in undone.values_list("new_cost_owner_ids", flat=True) for pk in ids}
    # A new team that has got members or settings since keeps its cost owners too.
    teams = _unreferenced(Team.objects.filter(pk__in=team_ids), ignoring=[CostOwner])
    adopted = Team.objects.filter(pk__in=team_ids).exclude(pk__in=teams)
    owners = CostOwner.objects.filter(pk__in=owner_ids).exclude(team__in=adopted.exclude(memberships=None))
    _unreferenced(owners).delete()
    teams.filter(cost_owners=None).delete()


def _unreferenced(rows: QuerySet[Any], ignoring: Collection[type] = ()) -> QuerySet[Any]:
    """Locked, so that no job that is being submitted comes to refer to one."""
    ids = set(rows.values_list("pk", flat=True))
    ids -= _referenced(rows.model, ids, ignoring)
    ids = set(rows.model.objects.filter(pk__in=ids).select_for_update().values_list("pk", flat=True))
    unreferenced: QuerySet[Any] = rows.model.objects.filter(
        pk__in=ids - _referenced(rows.model, ids, ignoring)
    )
    return unreferenced


def _referenced(model: Any, ids: set[int], ignoring: Collection[type]) -> set[int]:
    found: set[int] = set()
    for relation in model._meta.get_fields(include_hidden=True):
        if isinstance(relation, ForeignObjectRel) and relation.on_delete is not SET_NULL:
            other, column = relation.field.model, relation.field.name
            if other not in ignoring:
                referring = other._base_manager.filter(**{f"{column}__in": ids - found})
                found |= set(referring.order_by().values_list(column, flat=True).distinct())
    return found
