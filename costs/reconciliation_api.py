from datetime import date
from typing import Any

from django.urls import path
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from costs.api import Exact
from costs.invoices import booking, reconciling
from costs.invoices.explaining import Cause
from costs.reports.links import EARLIEST, LATEST
from gpuplatform.accounts import access
from gpuplatform.api.base import caller

_EXPLANATION = f"Dollars by cause, which add up to the difference. Causes: {', '.join(Cause.values)}."


class InvoiceMonthSerializer(serializers.Serializer[Any]):
    month = serializers.CharField(help_text="Such as `2026-11`.")

    def validate_month(self, text: str) -> date:
        month: date = serializers.DateField(input_formats=["%Y-%m"]).run_validation(text)
        if not EARLIEST <= month <= LATEST:
            raise serializers.ValidationError("Write the month as 2026-11.")
        return month


class BookingRequestSerializer(InvoiceMonthSerializer):
    include_held = serializers.BooleanField(default=False, help_text="Also book what has a `held` reason.")


class ComparisonSerializer(serializers.Serializer[Any]):
    ours_usd = Exact(help_text="Before anything was booked from a bill.")
    matched_usd = Exact(help_text="`EffectiveCost` of the rows with a cost owner's tag.")
    difference_usd = Exact(help_text="`matched_usd` minus `ours_usd`.")
    booked_usd = Exact()
    to_book_usd = Exact(help_text="With what is held.")
    explanation = serializers.DictField(child=Exact(), source="parts", help_text=_EXPLANATION)


class BilledMachineSerializer(serializers.Serializer[Any]):
    machine = serializers.CharField()
    cause = serializers.CharField()
    usd = Exact()
    billed_until = serializers.DateTimeField()
    job_id = serializers.IntegerField(allow_null=True)


class CostOwnerComparisonSerializer(ComparisonSerializer):
    cost_owner = serializers.CharField(source="name")
    held = serializers.CharField(allow_blank=True, help_text="Why booking leaves it alone, if it does.")
    machines = BilledMachineSerializer(many=True, source="explanation.findings")


class ProviderComparisonSerializer(ComparisonSerializer):
    provider = serializers.CharField()
    billed_usd = Exact(help_text="`BilledCost` of all rows.")
    untagged_usd = Exact(help_text="`EffectiveCost` of the rows without a cost owner's tag.")
    unknown_tags = serializers.DictField(child=Exact(), help_text="The untagged dollars of unknown names.")
    cost_owners = CostOwnerComparisonSerializer(many=True, source="rows")


class ReconciliationSerializer(serializers.Serializer[Any]):
    providers = ProviderComparisonSerializer(many=True, help_text="Those with a bill.")
    without_bill = serializers.DictField(child=Exact(), help_text="Our figure for each other cloud.")


class BookedDifferenceSerializer(serializers.Serializer[Any]):
    provider = serializers.CharField()
    cost_owner = serializers.CharField()
    usd = Exact()


class HeldDifferenceSerializer(BookedDifferenceSerializer):
    reason = serializers.CharField()


class BookingSerializer(serializers.Serializer[Any]):
    booked_usd = Exact(help_text="By this call.")
    booked = BookedDifferenceSerializer(many=True)
    held = HeldDifferenceSerializer(many=True)


class Reconciliation(APIView):
    @extend_schema(
        summary="Compare a month's bills with our figures",
        description="For finance and admins.",
        parameters=[InvoiceMonthSerializer],
        responses={200: ReconciliationSerializer},
    )
    def get(self, request: Request) -> Response:
        access.require_finance(caller(request))
        asked = InvoiceMonthSerializer(data=request.query_params)
        asked.is_valid(raise_exception=True)
        month = asked.validated_data["month"]
        found = {"providers": reconciling.reconcile(month), "without_bill": reconciling.without_bill(month)}
        return Response(ReconciliationSerializer(found).data)


class Book(APIView):
    @extend_schema(
        summary="Book a month's differences",
        description="For finance and admins. It posts only changes, so a repeat adds nothing.",
        request=BookingRequestSerializer,
        responses={200: BookingSerializer},
    )
    def post(self, request: Request) -> Response:
        access.require_finance(caller(request))
        asked = BookingRequestSerializer(data=request.data)
        asked.is_valid(raise_exception=True)
        given = asked.validated_data
        result = booking.book(given["month"], caller(request), lambda *_: bool(given["include_held"]))
        return Response(BookingSerializer(result).data)


urlpatterns = [
    path("", Reconciliation.as_view(), name="api-reconciliation"),
    path("book/", Book.as_view(), name="api-book-invoices"),
]
