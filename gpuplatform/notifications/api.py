from typing import Any

from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema, extend_schema_view
from rest_framework import serializers, viewsets
from rest_framework.decorators import action
from rest_framework.generics import get_object_or_404
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.routers import SimpleRouter

from gpuplatform.accounts.access import require
from gpuplatform.accounts.models import Team
from gpuplatform.api.base import Named, OneOf, Pagination, SettingsSerializer, caller
from gpuplatform.notifications import channels
from gpuplatform.notifications.addresses import MAX_URL_LENGTH, validate_secret, validate_url
from gpuplatform.notifications.models import Channel, ChannelKind, Delivery, Event, Try
from gpuplatform.notifications.outbox import WEBHOOK_TIERS, tier_has_webhooks


class WebhookSerializer(SettingsSerializer[Channel]):
    url = serializers.CharField(max_length=MAX_URL_LENGTH, validators=[validate_url])
    team = Named(Team, required=False, allow_null=True, help_text="Null: every team's events.")
    events = serializers.ListField(
        child=OneOf(Event.choices), required=False, allow_empty=False, max_length=len(Event)
    )
    active = serializers.BooleanField(default=True)
    secret = serializers.CharField(
        required=False,
        write_only=True,
        validators=[validate_secret],
        help_text="`whsec_` and 24 to 64 bytes in base64. Generated unless given.",
    )

    class Meta:
        model = Channel
        fields = ["id", "url", "team", "events", "active", "secret", "created_at"]
        read_only_fields = ["created_at"]


class NewWebhookSerializer(WebhookSerializer):
    secret = serializers.CharField(help_text="Shown only in this reply.")


class TrySerializer(serializers.ModelSerializer[Try]):
    class Meta:
        model = Try
        fields = ["at", "milliseconds", "status", "detail"]


class DeliverySerializer(serializers.ModelSerializer[Delivery]):
    webhook_id = serializers.CharField(source="message_id", help_text="The `webhook-id` header.")
    type = serializers.CharField(source="notification.kind")
    tries = TrySerializer(many=True)

    class Meta:
        model = Delivery
        fields = ["id", "webhook_id", "type", "state", "detail", "queued_at", "due_at", "tries"]


class WithTierNotice(Pagination):
    def get_paginated_response(self, data: Any) -> Response:
        response = super().get_paginated_response(data)
        response.data["notice"] = None if tier_has_webhooks() else WEBHOOK_TIERS
        return response

    def get_paginated_response_schema(self, schema: dict[str, Any]) -> dict[str, Any]:
        described = super().get_paginated_response_schema(schema)
        notice = {"type": "string", "nullable": True, "description": "Why nothing is sent, if so."}
        described["properties"]["notice"] = notice
        return described


@extend_schema_view(
    list=extend_schema(summary="List webhooks"),
    retrieve=extend_schema(summary="Read a webhook"),
    update=extend_schema(summary="Replace a webhook"),
    partial_update=extend_schema(summary="Change a webhook"),
    destroy=extend_schema(summary="Delete a webhook and its delivery log"),
)
class WebhookViewSet(viewsets.ModelViewSet[Channel]):
    """On the Scale and Enterprise tiers. For admins, and for leads where `team` is theirs."""

    queryset = Channel.objects.none()  # for the schema
    serializer_class = WebhookSerializer
    pagination_class = WithTierNotice
    lookup_value_regex = r"[0-9]{1,18}"

    def check_permissions(self, request: Request) -> None:
        super().check_permissions(request)
        require(channels.manages_any(caller(request)), channels.WHO_MAY)

    def get_queryset(self) -> QuerySet[Channel]:
        visible = Channel.objects.visible_to(caller(self.request))
        return visible.filter(kind=ChannelKind.WEBHOOK).select_related("team")

    @extend_schema(summary="Add a webhook", responses={201: NewWebhookSerializer})
    def create(self, request: Request, *args: Any, **kwargs: Any) -> Response:
        channel = Channel(kind=ChannelKind.WEBHOOK)
        channels.require_tier(channel)
        form = WebhookSerializer(data=request.data)
        form.is_valid(raise_exception=True)
        channels.save(channel, caller(request), **form.validated_data)
        return Response(NewWebhookSerializer(channel).data, status=201)

    def perform_update(self, serializer: Any) -> None:
        channels.save(serializer.instance, caller(self.request), **serializer.validated_data)

    def perform_destroy(self, instance: Channel) -> None:
        channels.delete(instance, caller(self.request))

    @extend_schema(summary="Send a test event", request=None, responses={202: DeliverySerializer})
    @action(detail=True, methods=["post"])
    def test(self, request: Request, pk: str) -> Response:
        return Response(DeliverySerializer(channels.send_test(self.get_object(), caller(request))).data, 202)

    @extend_schema(summary="List a webhook's deliveries", responses=DeliverySerializer(many=True))
    @action(detail=True)
    def deliveries(self, request: Request, pk: str) -> Response:
        log: Any = self.get_object().deliveries.select_related("notification").prefetch_related("tries")
        return self.get_paginated_response(DeliverySerializer(self.paginate_queryset(log), many=True).data)

    @extend_schema(summary="Send a delivery again", request=None, responses={202: DeliverySerializer})
    @action(detail=True, methods=["post"], url_path=r"deliveries/(?P<delivery_id>[0-9]{1,18})/resend")
    def resend(self, request: Request, pk: str, delivery_id: str) -> Response:
        delivery = get_object_or_404(self.get_object().deliveries.all(), pk=delivery_id)
        return Response(DeliverySerializer(channels.resend(delivery, caller(request))).data, 202)


router = SimpleRouter()
router.register("webhooks", WebhookViewSet, basename="api-webhook")
urlpatterns = router.urls
