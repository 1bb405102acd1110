from typing import Any

from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema, extend_schema_view
from rest_framework import serializers, viewsets
from rest_framework.routers import SimpleRouter

from gpuplatform.accounts.access import require
from gpuplatform.accounts.models import Team
from gpuplatform.api.base import Named, SettingsSerializer, caller
from gpuplatform.core.problems import Problem, Refusal
from jobs.secrets import changes
from jobs.secrets.models import Secret


class SecretSerializer(SettingsSerializer[Secret]):
    refuses_unknown_keys = True  # With `team` misspelt, a secret would silently be one's own.
    value = serializers.CharField(
        write_only=True, trim_whitespace=False, help_text="Kept exactly as it is sent, and never returned."
    )
    team = Named(Team, required=False, allow_null=True, help_text="Null: your own.")
    set_by = serializers.CharField(read_only=True)

    class Meta:
        model = Secret
        fields = ["id", "name", "value", "team", "set_at", "set_by"]
        read_only_fields = ["set_at"]
        validators: list[Any] = []  # `changes.add` finds a name that is taken, and says what to do.


@extend_schema_view(
    list=extend_schema(summary="List your secrets and your teams', without their values"),
    retrieve=extend_schema(summary="Read a secret, without its value"),
    create=extend_schema(summary="Store a secret"),
    update=extend_schema(summary="Replace a secret"),
    partial_update=extend_schema(summary="Replace a secret's value"),
    destroy=extend_schema(summary="Delete a secret"),
)
class SecretViewSet(viewsets.ModelViewSet[Secret]):
    """Whoever can run a job with a secret can read it. A team's are changed by its leads and by admins."""

    queryset = Secret.objects.none()  # for the schema
    serializer_class = SecretSerializer
    lookup_value_regex = r"[0-9]{1,18}"

    def get_queryset(self) -> QuerySet[Secret]:
        return Secret.objects.visible_to(caller(self.request))

    def perform_create(self, serializer: Any) -> None:
        given = serializer.validated_data
        serializer.instance = changes.add(
            given["name"], given["value"], given.get("team"), caller(self.request)
        )

    def perform_update(self, serializer: Any) -> None:
        secret, given, user = serializer.instance, serializer.validated_data, caller(self.request)
        require(changes.may_change(user, secret), changes.WHO_MAY)
        for field in ("name", "team"):
            if field in given and given[field] != getattr(secret, field):
                message = f"A secret's {field} cannot change. Add a new secret, and delete this one."
                raise Refusal(Problem("invalid", message, field))
        changes.replace(secret, given.get("value", ""), user)

    def perform_destroy(self, instance: Secret) -> None:
        changes.delete(instance, caller(self.request))


router = SimpleRouter()
router.register("secrets", SecretViewSet, basename="api-secret")
urlpatterns = router.urls
