from typing import Any

from django.db.models import QuerySet
from drf_spectacular.utils import OpenApiParameter, extend_schema, extend_schema_view
from rest_framework import serializers, viewsets
from rest_framework.routers import SimpleRouter

from gpuplatform.accounts.models import Team
from gpuplatform.api.base import Named, SettingsSerializer, caller
from jobs.spec_templates import changes
from jobs.spec_templates.models import Template


class TemplateSerializer(SettingsSerializer[Template]):
    team = Named(Team)
    spec = serializers.CharField(
        trim_whitespace=False, help_text="YAML. Each secret keeps its name and loses its value."
    )
    author = serializers.CharField(read_only=True, allow_null=True)

    class Meta:
        model = Template
        fields = ["id", "name", "team", "description", "spec", "author", "updated_at"]


class TemplateFilterSerializer(serializers.Serializer[Any]):
    team = serializers.CharField(required=False, allow_blank=True)


@extend_schema_view(
    list=extend_schema(
        summary="List your teams' templates", parameters=[OpenApiParameter("team", description="Its name.")]
    ),
    create=extend_schema(summary="Save a template for a team"),
    retrieve=extend_schema(summary="Read a template"),
    update=extend_schema(summary="Replace a template"),
    partial_update=extend_schema(summary="Change a template"),
    destroy=extend_schema(summary="Delete a template"),
)
class TemplateViewSet(viewsets.ModelViewSet[Template]):
    """A team's members read and add them. Their authors, the team's leads and admins change them."""

    queryset = Template.objects.none()  # for the schema
    serializer_class = TemplateSerializer
    lookup_value_regex = r"[0-9]{1,18}"

    def get_queryset(self) -> QuerySet[Template]:
        templates = Template.objects.visible_to(caller(self.request))
        query = TemplateFilterSerializer(data=self.request.query_params)
        query.is_valid(raise_exception=True)
        team = query.validated_data.get("team")
        return templates.filter(team__name=team) if team else templates

    def perform_create(self, serializer: Any) -> None:
        serializer.instance = Template()
        self.perform_update(serializer)

    def perform_update(self, serializer: Any) -> None:
        changes.save(serializer.instance, caller(self.request), **serializer.validated_data)

    def perform_destroy(self, instance: Template) -> None:
        changes.delete(instance, caller(self.request))


router = SimpleRouter()
router.register("templates", TemplateViewSet, basename="api-template")
urlpatterns = router.urls
