from decimal import Decimal
from typing import Any

from drf_spectacular.utils import extend_schema, extend_schema_field
from rest_framework import serializers, viewsets
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from gpuplatform.api.base import caller
from gpuplatform.core.money import decimal_string
from jobs.api.requests import IDEMPOTENCY_KEY, reason_in, spec_and_uploads
from jobs.api.serializers import Count, DollarsField, ReasonSerializer, SpecSerializer
from jobs.states import State
from jobs.sweeps import actions
from jobs.sweeps.models import Sweep
from jobs.sweeps.seen import Row, SeenSweep, seen_by, visible_sweep


class PointSerializer(serializers.Serializer[Row]):
    point = serializers.IntegerField(source="job.point", help_text="Counted from 1.")
    job = serializers.IntegerField(source="job.pk")
    values = serializers.DictField(
        child=serializers.CharField(), help_text="With secrets hidden. Empty unless you may read the spec."
    )
    state = serializers.ChoiceField(State.choices, source="job.state")
    was_run_again = serializers.BooleanField(source="job.was_run_again")
    total_usd = DollarsField(
        source="job.cost_record.usd", allow_null=True, help_text="Null until it has a priced cost."
    )


class SweepSerializer(serializers.Serializer[SeenSweep]):
    id = serializers.IntegerField(source="sweep.pk")
    name = serializers.CharField(source="sweep.name")
    user = serializers.CharField(source="sweep.user.username")
    created_at = serializers.DateTimeField(source="sweep.created_at")
    state = serializers.ChoiceField(
        State.choices, source="summary.state", help_text="Live while a job is; then failed if any point is."
    )
    states = serializers.DictField(
        source="summary.states", child=serializers.IntegerField(), help_text="Of each point's latest job."
    )
    total_usd = serializers.SerializerMethodField(help_text="Of all its jobs. Null if all use is unpriced.")
    unpriced_gpu_hours = Count(source="summary.unpriced_gpu_hours")
    jobs = serializers.SerializerMethodField(help_text="Their ids, in the order of `points`.")
    points = PointSerializer(source="rows", many=True, help_text="A row for each job.")

    @extend_schema_field(DollarsField(allow_null=True))
    def get_total_usd(self, seen: SeenSweep) -> str | None:
        usd = seen.summary.usd
        return None if usd is None and not seen.summary.priced else decimal_string(usd or Decimal(0))

    def get_jobs(self, seen: SeenSweep) -> list[int]:
        return [row.job.pk for row in seen.rows]


@extend_schema(responses=SweepSerializer)
class SweepViewSet(viewsets.ViewSet):
    lookup_value_regex = r"[0-9]{1,18}"
    queryset = Sweep.objects.none()  # for the schema

    @extend_schema(
        summary="Submit a job for each combination of a spec's matrix",
        request=SpecSerializer,
        responses={201: SweepSerializer},
        parameters=[IDEMPOTENCY_KEY],
    )
    def create(self, request: Request) -> Response:
        text, uploads = spec_and_uploads(request)
        key = request.headers.get("Idempotency-Key", "")
        return Response(
            _shown(request, actions.submit_sweep(text, caller(request), uploads, key)), status=201
        )

    @extend_schema(summary="Read a sweep's states and cost")
    def retrieve(self, request: Request, pk: str) -> Response:
        return Response(_shown(request, visible_sweep(caller(request), int(pk))))

    @extend_schema(summary="Stop all of a sweep's jobs", request=ReasonSerializer)
    @action(detail=True, methods=["post"])
    def cancel(self, request: Request, pk: str) -> Response:
        sweep = visible_sweep(caller(request), int(pk))
        actions.stop_all(sweep, caller(request), reason_in(request))
        return Response(_shown(request, sweep))

    @extend_schema(summary="Run a sweep's failed jobs again", request=None)
    @action(detail=True, methods=["post"], url_path="run-failed")
    def run_failed(self, request: Request, pk: str) -> Response:
        sweep = visible_sweep(caller(request), int(pk))
        actions.run_failed_again(sweep, caller(request))
        return Response(_shown(request, sweep))


def _shown(request: Request, sweep: Sweep) -> Any:
    return SweepSerializer(seen_by(caller(request), sweep)).data
