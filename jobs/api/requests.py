"""What the routes of jobs and of sweeps read from a request."""

from drf_spectacular.utils import OpenApiParameter
from rest_framework.request import Request

from gpuplatform.formats.textfiles import decode
from jobs.api.serializers import ReasonSerializer, SpecSerializer
from jobs.spec.uploads import check_size, check_uploads

IDEMPOTENCY_KEY = OpenApiParameter(
    "Idempotency-Key",
    location=OpenApiParameter.HEADER,
    description="A repeat with one key returns what the first call made.",
)


def reason_in(request: Request) -> str:
    form = ReasonSerializer(data=request.data)
    form.is_valid(raise_exception=True)
    return form.validated_data.get("reason") or ""


def spec_and_uploads(request: Request) -> tuple[str, dict[str, bytes]]:
    length = request.META.get("CONTENT_LENGTH") or ""
    if length.isdecimal():
        # Before the body is read. Half of it may be the form's own framing.
        check_size(int(length) // 2, count=0)
    files = {path: file.read() for path, file in request.FILES.items()}
    data = {"spec": decode(files.pop("spec"))} if "spec" in files else request.data
    form = SpecSerializer(data=data)
    form.is_valid(raise_exception=True)
    return form.validated_data["spec"], check_uploads(files.items())
