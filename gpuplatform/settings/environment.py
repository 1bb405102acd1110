"""Where this installation keeps its state, its keys and its logs."""

from typing import Any
from urllib.parse import unquote, urlsplit

import environ
from django.core.exceptions import ImproperlyConfigured

from gpuplatform.runtime.home import Home

env = environ.Env()


def database_settings(url: str) -> dict[str, Any]:
    if not url.startswith(("postgres://", "postgresql://")):
        raise ImproperlyConfigured("DATABASE_URL must look like postgres://USER:PASSWORD@HOST/DATABASE.")
    found: dict[str, Any] = env.db_url_config(url)
    # As in libpq, a host may be a socket's directory, percent-encoded.
    return found | {
        "HOST": unquote(found["HOST"]),
        "OPTIONS": {"connect_timeout": 20, **found.get("OPTIONS", {})},
    }


GPUPLATFORM_HOME = Home.from_environment().path
# The address that the web server listens on, and the one that links in messages lead to.
LISTEN_HOST: str = env.str("GPUPLATFORM_HOST", "") or "127.0.0.1"
PUBLIC_URL: str = env.str("GPUPLATFORM_URL", "").rstrip("/") or "http://127.0.0.1:8000"
_public = urlsplit(PUBLIC_URL)
if _public.scheme not in ("http", "https") or not _public.hostname:
    raise ImproperlyConfigured("GPUPLATFORM_URL must look like https://gpu.example.com.")

DEBUG = False
ALLOWED_HOSTS = ["127.0.0.1", "localhost", "[::1]"]
ALLOWED_HOSTS.append(f"[{_public.hostname}]" if ":" in _public.hostname else _public.hostname)
CSRF_TRUSTED_ORIGINS = [f"{_public.scheme}://{_public.netloc}"]
SECRET_KEY: str = env.str("GPUPLATFORM_SECRET_KEY", "")
# The first key encrypts; all of them decrypt.
ENCRYPTION_KEYS: list[str] = env.list("GPUPLATFORM_ENCRYPTION_KEYS", default=[])

# With none named, connecting fails, rather than reach some other server on this machine.
DATABASES = {"default": database_settings(env.str("DATABASE_URL", "") or "postgres://%2Fnonexistent/none")}
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
REDIS_URL: str = env.str("REDIS_URL", "")

USE_TZ = True
TIME_ZONE = "UTC"
USE_I18N = False

# Without DEBUG, Django would send a failed request's traceback nowhere but to mail.
LOGGING: dict[str, Any] = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"plain": {"format": "%(asctime)s %(levelname)s %(name)s: %(message)s"}},
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "plain"}},
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    "loggers": {
        # Two lines for each round of each loop would bury everything else.
        "celery.app.trace": {"level": "WARNING"},
        "celery.worker.strategy": {"level": "WARNING"},
    },
}
