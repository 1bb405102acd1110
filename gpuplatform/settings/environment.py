"""Where this installation keeps its state and its keys, and where it is reached."""

from typing import Any
from urllib.parse import unquote, urlsplit

from django.core.exceptions import ImproperlyConfigured

from gpuplatform.runtime.home import Home
from gpuplatform.settings.variables import Variables, fernet_keys, listed

env = Variables()

# A server that vanished without a word, as in a failover, is given up within a minute.
_TCP = {"connect_timeout": 20, "keepalives_idle": 30, "keepalives_interval": 10, "keepalives_count": 3}


def database_settings(url: str) -> dict[str, Any]:
    if not url.startswith(("postgres://", "postgresql://")):
        raise ImproperlyConfigured("DATABASE_URL must look like postgres://USER:PASSWORD@HOST/DATABASE.")
    found: dict[str, Any] = env.db_url_config(url)
    # As in libpq, a host may be a socket's directory, percent-encoded.
    return found | {
        "HOST": unquote(found["HOST"]),
        "OPTIONS": {**_TCP, **found.get("OPTIONS", {})},
    }


GPUPLATFORM_HOME = Home.from_environment().path
# The address that `up` listens on. Of a web server that was started in any other way, it is unknown.
LISTEN_HOST: str = env.str("GPUPLATFORM_UP_HOST", "")
# Where links in messages lead.
PUBLIC_URL: str = env.str("GPUPLATFORM_URL", "").rstrip("/") or "http://127.0.0.1:8000"
_public = urlsplit(PUBLIC_URL)
if _public.scheme not in ("http", "https") or not _public.hostname:
    raise ImproperlyConfigured("GPUPLATFORM_URL must look like https://gpu.example.com.")
PRODUCTION: bool = env.bool("GPUPLATFORM_PRODUCTION", False) or _public.scheme == "https"

DEBUG = False
ALLOWED_HOSTS = ["127.0.0.1", "localhost", "[::1]", *listed(env.str("GPUPLATFORM_OTHER_HOSTS", ""))]
ALLOWED_HOSTS.append(f"[{_public.hostname}]" if ":" in _public.hostname else _public.hostname)
CSRF_TRUSTED_ORIGINS = [f"{_public.scheme}://{_public.netloc}"]
SECRET_KEY: str = env.str("GPUPLATFORM_SECRET_KEY", "")
SECRET_KEY_FALLBACKS = listed(env.str("GPUPLATFORM_OLD_SECRET_KEYS", ""))
# The first key encrypts; all of them decrypt.
ENCRYPTION_KEYS = fernet_keys(env.str("GPUPLATFORM_ENCRYPTION_KEYS", ""))

# With none named, connecting fails, rather than reach some other server on this machine.
DATABASES = {"default": database_settings(env.str("DATABASE_URL", "") or "postgres://%2Fnonexistent/none")}
# Each thread keeps its connection, as opening one takes longer than most requests and tasks.
DATABASES["default"].update(CONN_MAX_AGE=600, CONN_HEALTH_CHECKS=True)
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
REDIS_URL: str = env.str("REDIS_URL", "")

USE_TZ = True
TIME_ZONE = "UTC"
USE_I18N = False
