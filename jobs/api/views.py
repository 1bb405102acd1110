from pathlib import Path

from django.db.models import QuerySet
from django.http import StreamingHttpResponse
from django_filters.rest_framework import DjangoFilterBackend
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import OpenApiParameter, extend_schema, extend_schema_view
from rest_framework import viewsets
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from gpuplatform.accounts.access import require
from gpuplatform.api.base import Pagination, caller
from gpuplatform.core.problems import Refusal
from jobs import access, lifecycle, submit
from jobs.admission import approval
from jobs.api.requests import IDEMPOTENCY_KEY, reason_in, spec_and_uploads
from jobs.api.serializers import (
    AbandonSerializer,
    JobSerializer,
    PreviewSerializer,
    ReasonSerializer,
    SpecSerializer,
)
from jobs.dev import lifetime
from jobs.filters import JobFilter
from jobs.limits.raising import raise_limits
from jobs.limits.serializers import RaiseSerializer
from jobs.logs import store
from jobs.models import Job
from jobs.policy.task import build_task
from jobs.spec.masking import masker_for
from jobs.sweeps.review import SweepPreview, preview_any

_LOG_COMPLETE = OpenApiParameter(
    "Log-Complete",
    location=OpenApiParameter.HEADER,
    enum=["true", "false"],
    description="`true` once the job has ended and nothing will be added.",
    response=[200],
)


class NewestFirst(Pagination):
    ordering = ("-created_at", "-id")  # type: ignore[assignment]


@extend_schema_view(
    list=extend_schema(summary="List jobs, newest first"), retrieve=extend_schema(summary="Read a job")
)
class JobViewSet(viewsets.ReadOnlyModelViewSet[Job]):
    queryset = Job.objects.none()  # for the schema
    serializer_class = JobSerializer
    pagination_class = NewestFirst
    filter_backends = [DjangoFilterBackend]
    filterset_class = JobFilter
    lookup_value_regex = r"[0-9]{1,18}"

    def get_queryset(self) -> QuerySet[Job]:
        jobs = Job.objects.visible_to(caller(self.request)).defer("spec_text")
        jobs = jobs.select_related("team", "cost_owner", "stop_requested_by")
        return jobs.prefetch_related("attempts__task", "tasks__team", "tasks__cost_owner")

    @extend_schema(
        summary="Submit a job",
        request=SpecSerializer,
        responses={201: JobSerializer},
        parameters=[IDEMPOTENCY_KEY],
    )
    def create(self, request: Request) -> Response:
        text, uploads = spec_and_uploads(request)
        job = submit.submit(text, caller(request), uploads, request.headers.get("Idempotency-Key", ""))
        return Response(JobSerializer(job).data, status=201)

    @extend_schema(
        summary="See what submitting would do", request=SpecSerializer, responses=PreviewSerializer
    )
    @action(detail=False, methods=["post"])
    def preview(self, request: Request) -> Response:
        text, uploads = spec_and_uploads(request)
        reviewed = preview_any(text, caller(request), uploads)
        if reviewed.problems or reviewed.result is None:
            raise Refusal(reviewed.problems)
        result, plan = reviewed.result, reviewed.result.plan
        task = build_task(plan, plan.spec.name, Path("/uploads"))
        if "secrets" in task:
            mask = masker_for(plan.spec)
            task["secrets"] = {name: mask(value) for name, value in task["secrets"].items()}
        best, *others = (option.offer for option in plan.options)
        placements = {"placement": best, "alternatives": others}
        reply = {**placements, "task": task, "decisions": result.outcomes, "warnings": result.warnings}
        price = {"sweep": reviewed.price} if isinstance(reviewed, SweepPreview) else {}
        return Response(PreviewSerializer(reply | price).data)

    @extend_schema(
        summary="Read a job's log",
        parameters=[_LOG_COMPLETE],
        responses={(200, "text/plain"): OpenApiTypes.STR},
    )
    @action(detail=True)
    def logs(self, request: Request, pk: str) -> StreamingHttpResponse:
        job = self.get_object()
        require(access.may_read_log(caller(request), job), access.LOG_REFUSAL)
        store.watch(job)
        headers = {"Log-Complete": "true" if store.is_complete(job) else "false"}
        return StreamingHttpResponse(store.whole(job), content_type=store.CONTENT_TYPE, headers=headers)

    @extend_schema(summary="Stop a job", request=ReasonSerializer)
    @action(detail=True, methods=["post"])
    def cancel(self, request: Request, pk: str) -> Response:
        job = self.get_object()
        require(access.may_stop(caller(request), job), access.STOP_REFUSAL)
        lifecycle.stop_by_hand(job, caller(request), reason_in(request))
        return Response(JobSerializer(job).data)

    @extend_schema(summary="Approve a job at the price that it asks for", request=ReasonSerializer)
    @action(detail=True, methods=["post"])
    def approve(self, request: Request, pk: str) -> Response:
        job = self.get_object()
        approval.approve(job, caller(request), reason_in(request))
        return Response(JobSerializer(job).data)

    @extend_schema(summary="Decline a job that waits for approval", request=ReasonSerializer)
    @action(detail=True, methods=["post"])
    def decline(self, request: Request, pk: str) -> Response:
        job = self.get_object()
        approval.decline(job, caller(request), reason_in(request))
        return Response(JobSerializer(job).data)

    @extend_schema(summary="End a stuck job whose machines are gone", request=AbandonSerializer)
    @action(detail=True, methods=["post"])
    def abandon(self, request: Request, pk: str) -> Response:
        job = self.get_object()
        require(access.may_abandon(caller(request)), access.ABANDON_REFUSAL)
        form = AbandonSerializer(data=request.data)
        form.is_valid(raise_exception=True)
        lifecycle.abandon(job, caller(request), form.validated_data["reason"])
        return Response(JobSerializer(job).data)

    @extend_schema(summary="Raise a running job's limits", request=RaiseSerializer)
    @action(detail=True, methods=["post"])
    def limits(self, request: Request, pk: str) -> Response:
        job = self.get_object()
        form = RaiseSerializer(data=request.data)
        form.is_valid(raise_exception=True)
        return Response(JobSerializer(raise_limits(job.pk, caller(request), form.validated_data)).data)

    @extend_schema(summary="Give a dev environment a whole lifetime from now", request=None)
    @action(detail=True, methods=["post"])
    def extend(self, request: Request, pk: str) -> Response:
        return Response(JobSerializer(lifetime.extend(self.get_object().pk, caller(request))).data)
