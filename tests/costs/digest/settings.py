"""A real stack's settings, with a round of digests every second."""

from gpuplatform.settings import *  # noqa: F403
from gpuplatform.settings import CELERY_BEAT_SCHEDULE, LOGGING

CELERY_BEAT_SCHEDULE["costs.tasks.send_digests"]["schedule"] = 1
LOGGING["loggers"]["celery.beat"]["level"] = "INFO"
