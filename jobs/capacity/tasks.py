from django.conf import settings

from gpuplatform.core.loops import loop
from jobs.capacity import readings


@loop
def read_clusters() -> None:
    if settings.SKYPILOT_API_SERVER_ENDPOINT:
        readings.read_all()
