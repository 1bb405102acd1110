from datetime import date
from decimal import Decimal
from functools import partial
from typing import Any

from django import forms
from django.db.models import QuerySet
from django.http import StreamingHttpResponse
from django.urls import path
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import OpenApiParameter, extend_schema, extend_schema_field, extend_schema_view
from rest_framework import generics, serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.utils.urls import replace_query_param
from rest_framework.views import APIView

from costs import exports
from costs.charges import adjustments
from costs.imports.uploads import require_importer
from costs.models import Charge, Import
from costs.reports import records, totals
from costs.reports.columns import RECORD_COLUMNS
from costs.reports.dimensions import UNATTRIBUTED
from costs.reports.forms import ChargesForm, ExportForm, RecordsForm, SelectionForm, SummaryForm
from gpuplatform.accounts import access
from gpuplatform.accounts.models import CostOwner
from gpuplatform.accounts.orgfile.fields import Dollars, Name
from gpuplatform.api.base import Pagination, SettingsSerializer, caller, refuse_page_numbers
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
    total_usd = Exact(source="usd", help_text="With the charges, the unattributed and the estimated dollars.")
    gpu_hours = Exact(help_text="With the unpriced ones.")
    unpriced_gpu_hours = Exact()
    unattributed_usd = Exact()
    estimated_usd = Exact()
    spot_saved_usd = Exact(source="saved_usd")
    charges_usd = Exact(help_text="The part that belongs to no job.")


class SpendRowSerializer(SpendSerializer):
    key = serializers.CharField(help_text="With two groups, both keys with a comma between them.")
    keys = serializers.ListField(child=serializers.CharField(), help_text="In the order of `group_by`.")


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
        total, rows = totals.summary(selection, *form.cleaned_data["group_by"] or ["team"])
        keyed = [{"key": ",".join(keys), "keys": keys, **spend._asdict()} for keys, spend in rows]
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


class SignedDollars(Dollars):
    def to_representation(self, value: Decimal) -> str:
        return decimal_string(value)


class ChargeSerializer(SettingsSerializer[Charge]):
    cost_owner = Name(help_text=f"Its name, or `{UNATTRIBUTED}`.")
    team = serializers.CharField(read_only=True)
    month = serializers.CharField(source="usage_day", help_text="The month that it is for, as `2026-05`.")
    usd = SignedDollars(max_digits=18, min_value=None, help_text="Below 0 for a credit.")
    reason = serializers.CharField(max_length=adjustments.MAX_REASON_LENGTH)
    correction = serializers.BooleanField(
        source="is_correction", read_only=True, help_text="Its month was closed, so it counts on `day`."
    )
    by = serializers.CharField(source="author.username", read_only=True, allow_null=True)

    class Meta:
        model = Charge
        read_only_fields = ["id", "kind", "provider", "cluster", "day", "posted_at"]
        fields = ["cost_owner", "team", "month", "usd", "reason", "correction", "by", *read_only_fields]

    def validate_cost_owner(self, name: str) -> CostOwner | None:
        owner = CostOwner.objects.filter(name=name).first()
        if owner is None and name != UNATTRIBUTED:
            raise serializers.ValidationError(f"There is no cost owner '{name[:100]}'.", "unknown_name")
        return owner

    def validate_month(self, text: str) -> date:
        invalid: dict[str, Any] = {"invalid": "Write the month as 2026-05."}
        return serializers.DateField(input_formats=["%Y-%m"], error_messages=invalid).to_internal_value(text)

    def to_representation(self, charge: Charge) -> dict[str, Any]:
        return super().to_representation(charge) | {
            "cost_owner": str(charge.cost_owner or UNATTRIBUTED),
            "team": str(charge.team or UNATTRIBUTED),
            "month": f"{charge.usage_day:%Y-%m}",
        }


@extend_schema_view(
    get=extend_schema(summary="List charges, newest first", parameters=parameters_of(ChargesForm)),
    post=extend_schema(
        summary="Post an adjustment",
        description="For finance and admins. Only another adjustment takes it back.",
        parameters=[
            OpenApiParameter(
                "Idempotency-Key", str, OpenApiParameter.HEADER, description="A repeat returns the first."
            )
        ],
    ),
)
class Charges(generics.ListCreateAPIView[Charge]):
    """Money that belongs to no job: unused commitment, invoice differences and adjustments."""

    queryset = Charge.objects.none()  # for the schema
    serializer_class = ChargeSerializer

    def check_permissions(self, request: Request) -> None:
        super().check_permissions(request)
        if request.method == "POST":
            access.require_finance(caller(request))

    def get_queryset(self) -> QuerySet[Charge]:
        form = ChargesForm(self.request.query_params)
        selection = form.selection(caller(self.request))
        selection = selection.but(usage_month=form.cleaned_data["month"] or selection.usage_month)
        return selection.charges().select_related("team", "cost_owner", "author")

    def perform_create(self, serializer: Any) -> None:
        given, key = serializer.validated_data, self.request.headers.get("Idempotency-Key", "")
        serializer.instance = adjustments.adjust(
            caller(self.request), given["cost_owner"], given["usage_day"], given["usd"], given["reason"], key
        )


urlpatterns = [
    path("charges/", Charges.as_view(), name="api-cost-charges"),
    path("records/", Records.as_view(), name="api-cost-records"),
    path("summary/", Summary.as_view(), name="api-cost-summary"),
    path("export/", Export.as_view(), name="api-cost-export"),
    path("imports/", Imports.as_view(), name="api-cost-imports"),
]
