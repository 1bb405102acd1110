from decimal import Decimal
from typing import Any

from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema, extend_schema_view
from rest_framework import serializers, viewsets
from rest_framework.routers import SimpleRouter

from costs.budgets import changes, usage
from costs.budgets.access import WHO_MAY, sets_any
from costs.budgets.limits import ONE_OWNER, OWNERS, Amount, Thresholds
from costs.budgets.models import Budget
from gpuplatform.accounts.access import require
from gpuplatform.accounts.models import CostOwner, Team, User
from gpuplatform.api.base import Named, SettingsSerializer, caller
from gpuplatform.core.money import decimal_string


class Usd(Amount):
    def to_representation(self, value: Decimal) -> str:
        return decimal_string(value)


class BudgetSerializer(SettingsSerializer[Budget]):
    team = Named(Team, required=False, allow_null=True, help_text="Give this or one other owner.")
    user = Named(User, required=False, allow_null=True, help_text="Counted across all of their teams.")
    cost_owner = Named(CostOwner, required=False, allow_null=True)
    organisation = serializers.BooleanField(required=False, help_text="True for a budget of all jobs.")
    usd = Usd()
    thresholds = Thresholds(required=False, help_text="Percentages at which to alert. Default: 50, 80, 100.")

    period_start = serializers.DateField(source="status.start", read_only=True)
    period_end = serializers.DateField(source="status.end", read_only=True)
    used_usd = Usd(source="status.used_usd", read_only=True, help_text="With running jobs.")
    assumed_usd = Usd(source="status.assumed_usd", read_only=True, help_text="The part that is unpriced.")
    left_usd = Usd(source="status.left_usd", read_only=True)
    reserved_usd = Usd(source="status.reserved_usd", read_only=True, help_text="By admitted jobs.")
    available_usd = Usd(source="status.available_usd", read_only=True, help_text="Left, less reserved.")
    forecast_usd = Usd(source="status.forecast_usd", read_only=True)
    runs_out_on = serializers.DateField(source="status.runs_out_on", read_only=True, allow_null=True)
    blocking = serializers.BooleanField(source="status.blocks", read_only=True)

    class Meta:
        model = Budget
        exclude = ["set_by", "is_sample"]
        validators: list[Any] = []  # `changes` refuses a duplicate, with a clearer message.

    def get_uniqueness_extra_kwargs(self, *args: Any, **kwargs: Any) -> Any:
        """DRF would give `period` a default, and a PUT without one would then change it."""
        return {}, {}

    def validate(self, attrs: dict[str, Any]) -> dict[str, Any]:
        if self.instance is None and sum(bool(attrs.get(name)) for name in OWNERS) != 1:
            raise serializers.ValidationError({"team": ONE_OWNER})
        return attrs


class BudgetFilter(serializers.Serializer[Any]):
    team = serializers.CharField(required=False, help_text="A team's name.")
    user = serializers.CharField(required=False, help_text="A username.")
    cost_owner = serializers.CharField(required=False, help_text="A cost owner's name.")
    organisation = serializers.BooleanField(
        required=False, allow_null=True, help_text="True for the organisation's own budgets."
    )


def _with_statuses(budgets: list[Any]) -> list[Any]:
    for budget, status in zip(budgets, usage.statuses(budgets), strict=True):
        budget.status = status
    return budgets


@extend_schema_view(
    list=extend_schema(summary="List budgets, with what is used", parameters=[BudgetFilter]),
    create=extend_schema(summary="Set a budget"),
    retrieve=extend_schema(summary="Read a budget"),
    update=extend_schema(summary="Replace a budget's settings"),
    partial_update=extend_schema(summary="Change a budget"),
    destroy=extend_schema(summary="Delete a budget"),
)
class BudgetViewSet(viewsets.ModelViewSet[Budget]):
    """Everyone reads their own and their teams'. Leads and admins write."""

    queryset = Budget.objects.none()  # for the schema
    serializer_class = BudgetSerializer
    lookup_value_regex = r"[0-9]{1,18}"

    def check_permissions(self, request: Any) -> None:
        super().check_permissions(request)
        if self.action == "create":
            require(sets_any(request.user), WHO_MAY)

    def get_queryset(self) -> QuerySet[Budget]:
        wanted = BudgetFilter(data=self.request.query_params)
        wanted.is_valid(raise_exception=True)
        lookups = {"team": "team__name", "user": "user__username__iexact", "cost_owner": "cost_owner__name"}
        given = {name: value for name, value in wanted.validated_data.items() if value is not None}
        filters = {lookups.get(name, name): value for name, value in given.items()}
        return Budget.objects.visible_to(caller(self.request)).filter(**filters).with_owners()

    def paginate_queryset(self, queryset: Any) -> list[Any]:
        return _with_statuses(list(super().paginate_queryset(queryset) or []))

    def get_object(self) -> Budget:
        budget = super().get_object()
        if self.action == "retrieve":
            _with_statuses([budget])
        return budget

    def perform_create(self, serializer: Any) -> None:
        budget = changes.create(caller(self.request), **serializer.validated_data)
        serializer.instance = _with_statuses([budget])[0]

    def perform_update(self, serializer: Any) -> None:
        budget = changes.change(serializer.instance, caller(self.request), **serializer.validated_data)
        serializer.instance = _with_statuses([budget])[0]

    def perform_destroy(self, instance: Budget) -> None:
        changes.delete(instance, caller(self.request))


router = SimpleRouter()
router.register("budgets", BudgetViewSet, basename="api-budget")
urlpatterns = router.urls
