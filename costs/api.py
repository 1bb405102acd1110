from decimal import Decimal
from typing import Any

from django import forms
from django.http import StreamingHttpResponse
from django.urls import path
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import OpenApiParameter, extend_schema, extend_schema_field
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.utils.urls import replace_query_param
from rest_framework.views import APIView

from costs import exports
from costs.reports import records, totals
from costs.reports.forms import ExportForm, RecordsForm, SelectionForm, SummaryForm
from costs.reports.totals import Group
from gpuplatform.api.base import Pagination, caller, refuse_page_numbers
from gpuplatform.core.money import decimal_string


@extend_schema_field({"type": "string", "format": "decimal"})
class Exact(serializers.ReadOnlyField):
    def to_representation(self, value: Decimal) -> str:
        return decimal_string(value)


class CostRecordSerializer(serializers.Serializer[Any]):
    job_id = serializers.IntegerField()
    name = serializers.CharField()
    team = serializers.CharField()
    cost_owner = serializers.CharField()
    user = serializers.CharField(allow_blank=True)
    provider = serializers.CharField(allow_blank=True)
    instance_type = serializers.CharField(allow_blank=True)
    zone = serializers.CharField(allow_blank=True)
    accelerator = serializers.CharField(allow_blank=True)
    spot = serializers.BooleanField()
    state = serializers.CharField()
    duration_seconds = serializers.IntegerField(help_text="How long it held machines, within the range.")
    gpu_hours = Exact()
    usd_per_gpu_hour = Exact(allow_null=True, help_text="The mean over its priced GPU-hours.")
    total_usd = Exact(allow_null=True, help_text="Null while all of it is unpriced.")
    unpriced_gpu_hours = Exact()
    estimated_usd = Exact()


class CostRecordPageSerializer(serializers.Serializer[Any]):
    results = CostRecordSerializer(many=True)
    next = serializers.URLField(allow_null=True)


class SpendSerializer(serializers.Serializer[Any]):
    total_usd = Exact(source="usd", help_text="With the unattributed and the estimated dollars.")
    gpu_hours = Exact(help_text="With the unpriced ones.")
    unpriced_gpu_hours = Exact()
    unattributed_usd = Exact()
    estimated_usd = Exact()
    spot_saved_usd = Exact(source="saved_usd")


class SpendRowSerializer(SpendSerializer):
    key = serializers.CharField()


class SpendSummarySerializer(SpendSerializer):
    rows = SpendRowSerializer(many=True)


def parameters_of(form: type[SelectionForm]) -> list[OpenApiParameter]:
    types = {forms.DateField: OpenApiTypes.DATE, forms.IntegerField: OpenApiTypes.INT}
    return [
        OpenApiParameter(
            name,
            types.get(type(field), OpenApiTypes.STR),
            description=field.help_text,
            enum=[value for value, _ in getattr(field, "choices", [])] or None,
        )
        for name, field in form.base_fields.items()
    ]


class Records(APIView):
    @extend_schema(
        summary="List cost records, newest job first",
        description="A job that crosses the range's edge counts only its part inside.",
        parameters=parameters_of(RecordsForm),
        responses={200: CostRecordPageSerializer},
    )
    def get(self, request: Request) -> Response:
        refuse_page_numbers(request)
        form = RecordsForm(request.query_params)
        selection = form.selection(caller(request))
        limit = min(form.cleaned_data["limit"] or Pagination.page_size, Pagination.max_page_size)
        found, more = records.newest(selection, limit, form.cleaned_data["cursor"])
        following = (
            replace_query_param(request.build_absolute_uri(), "cursor", found[-1].job_id) if more else None
        )
        return Response(CostRecordPageSerializer({"results": found, "next": following}).data)


class Summary(APIView):
    @extend_schema(
        summary="Sum up spend",
        parameters=parameters_of(SummaryForm),
        responses={200: SpendSummarySerializer},
    )
    def get(self, request: Request) -> Response:
        form = SummaryForm(request.query_params)
        selection = form.selection(caller(request))
        total, rows = totals.summary(selection, form.cleaned_data["group_by"] or Group.TEAM)
        keyed = [{"key": key, **spend._asdict()} for key, spend in rows]
        return Response(SpendSummarySerializer({**total._asdict(), "rows": keyed}).data)


class Export(APIView):
    @extend_schema(
        summary="Export costs as CSV",
        description="UTF-8 with a byte order mark, streamed.",
        parameters=parameters_of(ExportForm),
        responses={(200, "text/csv"): OpenApiTypes.STR},
    )
    def get(self, request: Request) -> StreamingHttpResponse:
        return exports.download(ExportForm(request.query_params), caller(request))


urlpatterns = [
    path("records/", Records.as_view(), name="api-cost-records"),
    path("summary/", Summary.as_view(), name="api-cost-summary"),
    path("export/", Export.as_view(), name="api-cost-export"),
]
