from functools import cache
from typing import Any

from django.conf import settings
from django.contrib.auth.decorators import login_not_required
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe
from drf_spectacular.generators import SchemaGenerator
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from gpuplatform.api.reference import Reference


@cache
def whole_schema() -> dict[str, Any]:
    return dict(SchemaGenerator().get_schema(public=True))


class Schema(APIView):
    authentication_classes = ()
    permission_classes = ()

    @extend_schema(
        summary="Get the OpenAPI schema",
        description="Needs no token.",
        tags=["service"],
        responses=OpenApiTypes.OBJECT,
    )
    def get(self, request: Request) -> Response:
        return Response(whole_schema())


@login_not_required
@require_safe
def reference(request: HttpRequest) -> HttpResponse:
    context = {"reference": Reference(whole_schema()), "url": settings.PUBLIC_URL}
    return render(request, "api/reference.html", context)
