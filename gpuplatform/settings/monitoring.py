"""Logs and metrics."""

import os
from typing import Any

from django.core.exceptions import ImproperlyConfigured

from gpuplatform.settings.environment import DATABASES, ENCRYPTION_KEYS, PRODUCTION, SECRET_KEY_FALLBACKS, env
from gpuplatform.settings.variables import listed

METRICS_TOKEN: str = env.str("GPUPLATFORM_METRICS_TOKEN", "")

# Taken out of every log line, whatever library wrote it.
OWN_SECRETS: list[str] = [
    *ENCRYPTION_KEYS,
    *listed(env.str("GPUPLATFORM_ENCRYPTION_KEYS", "")),  # as they were written
    *SECRET_KEY_FALLBACKS,
    DATABASES["default"]["PASSWORD"],
]
_SECRET_ENDINGS = ("_KEY", "_TOKEN", "_SECRET", "_PASSWORD")
OWN_SECRETS += [value for name, value in os.environ.items() if name.endswith(_SECRET_ENDINGS)]

_FORMATTERS = {
    "text": "gpuplatform.operations.logs.TextLines",
    "json": "gpuplatform.operations.logs.JsonLines",
}
_format = env.str("GPUPLATFORM_LOG_FORMAT", "").lower() or "text"
if _format not in _FORMATTERS:
    raise ImproperlyConfigured("GPUPLATFORM_LOG_FORMAT must be text or json.")
_level = env.str("GPUPLATFORM_LOG_LEVEL", "").upper() or ("INFO" if PRODUCTION else "WARNING")
if _level not in ("INFO", "WARNING", "ERROR"):
    raise ImproperlyConfigured("GPUPLATFORM_LOG_LEVEL must be info, warning or error.")

# Without DEBUG, Django would send a failed request's traceback nowhere but to mail.
LOGGING: dict[str, Any] = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"lines": {"()": _FORMATTERS[_format]}},
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "lines"}},
    "root": {"handlers": ["stderr"], "level": _level},
    "loggers": {
        "django": {"level": _level},
        # Its own handler is dropped. Starts and stops are always worth a line.
        "gunicorn.error": {"level": "INFO", "propagate": True},
        "celery.apps.worker": {"level": "INFO"},
        # Three lines for each round of each loop would bury everything else.
        "celery.app.trace": {"level": "WARNING"},
        "celery.beat": {"level": "WARNING"},
        "celery.worker.strategy": {"level": "WARNING"},
        "alembic": {"level": "WARNING"},  # SkyPilot imports it, and it lists its plugins
    },
}
