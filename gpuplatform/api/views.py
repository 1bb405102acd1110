from functools import cache
from typing import Any

from csp.decorators import csp_update
from drf_spectacular.generators import SchemaGenerator
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from drf_spectacular.views import SpectacularSwaggerSplitView
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

# The hash of the one <style> element in drf-spectacular's template.
SWAGGER_STYLE_HASH = "'sha256-MMpT0iDxyjALd9PdfepImGX3DBfJPXZ4IlDWdPAgtn0='"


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


# The split view serves its script as a file, so the page needs no inline script.
reference = csp_update({"style-src": [SWAGGER_STYLE_HASH]})(
    SpectacularSwaggerSplitView.as_view(
        authentication_classes=(), url_name="api-schema", title="API reference · gpuplatform"
    )
)
