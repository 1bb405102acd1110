from typing import Any

from django.db.models import QuerySet
from django.shortcuts import get_object_or_404
from drf_spectacular.utils import extend_schema, extend_schema_view
from rest_framework import mixins, pagination, serializers, viewsets
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from costs.api import parameters_of
from costs.reports.dimensions import UNATTRIBUTED
from costs.reports.forms import Choice, SelectionForm
from gpuplatform.api.base import OneOf, Pagination, caller, list_schema
from jobs.api.serializers import JobSerializer
from jobs.models import Job
from reaper import waste
from reaper.api.serializers import (
    IdleStopSerializer,
    SnoozeSerializer,
    UseSerializer,
    WasteSerializer,
    WatchSerializer,
)
from reaper.models import CONDITIONS, IdleStop, Watch
from reaper.rules.decision import Condition
from reaper.sweep import actions

WASTE_ROWS = 1000


class Ranked(pagination.PageNumberPagination):
    """A ranking changes with every sweep, so no cursor could keep its place."""

    page_size = Pagination.page_size
    page_size_query_param = Pagination.page_size_query_param
    max_page_size = Pagination.max_page_size
    page_size_query_description = Pagination.page_size_query_description

    def get_paginated_response(self, data: Any) -> Response:
        return Response({"results": data, "next": self.get_next_link()})

    def get_paginated_response_schema(self, schema: dict[str, Any]) -> dict[str, Any]:
        return list_schema(schema)


class IdleFilter(serializers.Serializer[Any]):
    condition = OneOf(
        [*CONDITIONS, "any"], default=Condition.IDLE.value, help_text="What the last sweep found."
    )
    team = serializers.CharField(required=False, help_text="A team's name.")


@extend_schema_view(
    list=extend_schema(summary="List idle jobs, most dollars wasted first", parameters=[IdleFilter]),
    retrieve=extend_schema(summary="See what the reaper makes of a running job"),
)
class IdleViewSet(viewsets.ReadOnlyModelViewSet[Watch]):
    queryset = Watch.objects.none()  # for the schema
    serializer_class = WatchSerializer
    pagination_class = Ranked
    lookup_field = "job_id"
    lookup_value_regex = r"[0-9]{1,18}"

    def get_queryset(self) -> QuerySet[Watch]:
        watches = (
            Watch.objects.running().filter(job__in=Job.objects.visible_to(caller(self.request))).ranked()
        )
        if self.action == "list":
            wanted = IdleFilter(data=self.request.query_params)
            wanted.is_valid(raise_exception=True)
            condition = wanted.validated_data["condition"]
            if condition != "any":
                watches = watches.filter(condition=condition)
            if team := wanted.validated_data.get("team"):
                watches = watches.filter(job__in=Job.objects.of_team(team))
        return watches.select_related("job__team").defer("job__spec_text")

    @extend_schema(summary="Snooze the reaper for a job", request=SnoozeSerializer)
    @action(detail=True, methods=["post"])
    def snooze(self, request: Request, job_id: str) -> Response:
        job = self.get_object().job
        form = SnoozeSerializer(data=request.data)
        form.is_valid(raise_exception=True)
        return Response(WatchSerializer(actions.snooze(job, caller(request), **form.validated_data)).data)

    @extend_schema(summary="End a snooze")
    @snooze.mapping.delete
    def end_snooze(self, request: Request, job_id: str) -> Response:
        actions.end_snooze(self.get_object().job, caller(request))
        return Response(status=204)

    @extend_schema(summary="Stop an idle job now", request=None, responses=JobSerializer)
    @action(detail=True, methods=["post"])
    def stop(self, request: Request, job_id: str) -> Response:
        job = self.get_object().job
        actions.stop_now(job, caller(request))
        return Response(JobSerializer(job).data)


@extend_schema_view(list=extend_schema(summary="List the jobs that were stopped as idle"))
class StopViewSet(mixins.ListModelMixin, viewsets.GenericViewSet[IdleStop]):
    queryset = IdleStop.objects.none()  # for the schema
    serializer_class = IdleStopSerializer

    def get_queryset(self) -> QuerySet[IdleStop]:
        stops = IdleStop.objects.filter(job__in=Job.objects.visible_to(caller(self.request)))
        return stops.select_related("job__team", "by").defer("job__spec_text")


class PutUnderRulesView(APIView):
    @extend_schema(
        summary="Let the rules stop a job that predates the platform", request=None, responses=JobSerializer
    )
    def post(self, request: Request, job_id: int) -> Response:
        job = get_object_or_404(Job.objects.visible_to(caller(request)), pk=job_id)
        actions.put_under_rules(job, caller(request))
        return Response(JobSerializer(job).data)


class WasteForm(SelectionForm):
    group_by = Choice([(name, name) for name in waste.GROUPS], "What the rows are. Default: `team`.")


class WasteView(APIView):
    @extend_schema(
        summary="Sum up idle dollars and mean utilisation",
        description=f"The {WASTE_ROWS} rows with the most idle dollars.",
        parameters=parameters_of(WasteForm),
        responses={200: WasteSerializer},
    )
    def get(self, request: Request) -> Response:
        form = WasteForm(request.query_params)
        days = waste.selected(form.selection(caller(request)))
        rows = waste.grouped(days, form.cleaned_data["group_by"] or "team", WASTE_ROWS)
        keyed = [{"key": str(key or UNATTRIBUTED), **UseSerializer(use).data} for key, use in rows]
        return Response({**UseSerializer(waste.total(days)).data, "rows": keyed})
