from datetime import date
from decimal import Decimal
from functools import partial
from typing import Any

from django import forms
from django.http import StreamingHttpResponse
from django.urls import path
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import OpenApiParameter, extend_schema, extend_schema_field
from rest_framework import generics, serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.utils.urls import replace_query_param
from rest_framework.views import APIView

from costs import exports
from costs.imports.uploads import require_importer
from costs.models import Import
from costs.reports import records, totals
from costs.reports.columns import RECORD_COLUMNS
from costs.reports.forms import ExportForm, RecordsForm, SelectionForm, SummaryForm
from gpuplatform.api.base import Pagination, caller, refuse_page_numbers
from gpuplatform.core.money import decimal_string


@extend_schema_field({"type": "string", "format": "decimal"})
class Exact(serializers.ReadOnlyField):
    def to_representation(self, value: Decimal) -> str:
        return decimal_string(value)


class CostRecordSerializer(serializers.Serializer[Any]):
    def get_fields(self) -> dict[str, Any]:
        kinds: dict[type, Any] = {
            str: partial(serializers.CharField, allow_blank=True),
            int: serializers.IntegerField,
            bool: serializers.BooleanField,
            date: serializers.DateField,
            Decimal: Exact,
        }
        return {
            column.name: kinds[column.kind](allow_null=column.nullable, help_text=column.help or None)
            for column in RECORD_COLUMNS
            if column.in_api
        }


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
        next_url = None
        if more:
            next_url = replace_query_param(request.build_absolute_uri(), "cursor", found[-1].job_id)
        return Response(CostRecordPageSerializer({"results": found, "next": next_url}).data)


class Summary(APIView):
    @extend_schema(
        summary="Sum up spend",
        parameters=parameters_of(SummaryForm),
        responses={200: SpendSummarySerializer},
    )
    def get(self, request: Request) -> Response:
        form = SummaryForm(request.query_params)
        selection = form.selection(caller(request))
        total, rows = totals.summary(selection, form.cleaned_data["group_by"] or "team")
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


class ImportSerializer(serializers.ModelSerializer[Import]):
    by = serializers.CharField(source="by.username", allow_null=True, help_text="Null for the command.")
    gpu_hours = Exact()
    total_usd = Exact(allow_null=True, help_text="As it was imported. Null if none of it was priced.")
    undone = serializers.BooleanField(source="is_undone")

    class Meta:
        model = Import
        fields = ["id", "file", "by", "at", "jobs", "gpu_hours", "total_usd", "undone"]


@extend_schema(summary="List imports, newest first", description="For finance and admins.")
class Imports(generics.ListAPIView[Import]):
    queryset = Import.objects.select_related("by")
    serializer_class = ImportSerializer

    def check_permissions(self, request: Request) -> None:
        super().check_permissions(request)
        require_importer(caller(request))


urlpatterns = [
    path("records/", Records.as_view(), name="api-cost-records"),
    path("summary/", Summary.as_view(), name="api-cost-summary"),
    path("export/", Export.as_view(), name="api-cost-export"),
    path("imports/", Imports.as_view(), name="api-cost-imports"),
]
