from typing import Any

from django.urls import path
from drf_spectacular.utils import extend_schema, extend_schema_serializer
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from jobs.capacity import pools


class CapacitySerializer(serializers.Serializer[pools.Pool]):
    cluster = serializers.CharField(source="cluster.name")
    accelerator = serializers.CharField()
    total = serializers.IntegerField(allow_null=True, help_text="As read, or else as the cluster states.")
    held = serializers.IntegerField(allow_null=True, help_text="By anyone.")
    held_outside = serializers.IntegerField(allow_null=True, help_text="Of `held`, by no job that we know.")
    free = serializers.IntegerField(allow_null=True)
    waiting = serializers.IntegerField(
        help_text="The GPUs that known jobs and Kueue's Workloads wait for. Other waiting work is not seen."
    )
    read_at = serializers.DateTimeField(allow_null=True)
    why_unknown = serializers.CharField(
        allow_blank=True, help_text="Why some or all of its GPUs count neither as held nor as free."
    )


@extend_schema_serializer(many=False)
class CapacityListSerializer(serializers.Serializer[Any]):
    results = CapacitySerializer(many=True)
    next = serializers.URLField(allow_null=True, help_text="Always null, as there is one page.")


class CapacityView(APIView):
    @extend_schema(
        operation_id="capacity_list",
        summary="List each cluster's GPUs, by type",
        description="The numbers are GPUs. One that is not known is null.",
        responses={200: CapacityListSerializer},
    )
    def get(self, request: Request) -> Response:
        rows = [pool for cluster in pools.clusters() for pool in pools.pools_of(cluster)]
        return Response(CapacityListSerializer({"results": rows, "next": None}).data)


urlpatterns = [path("capacity/", CapacityView.as_view(), name="api-capacity")]
