"""Where this installation keeps its state, and its keys."""

from pathlib import Path

import environ

env = environ.Env()

GPUPLATFORM_HOME = Path(env.str("GPUPLATFORM_HOME", "~/.gpuplatform")).expanduser().absolute()
# The address that the web server listens on, and the one that links in messages lead to.
LISTEN_HOST: str = env.str("GPUPLATFORM_HOST", "127.0.0.1")
PUBLIC_URL: str = env.str("GPUPLATFORM_URL", "http://127.0.0.1:8000").rstrip("/")

DEBUG = False
ALLOWED_HOSTS = ["127.0.0.1", "localhost"]
SECRET_KEY: str = env.str("GPUPLATFORM_SECRET_KEY", "")
# The first key encrypts; all of them decrypt.
ENCRYPTION_KEYS: list[str] = env.list("GPUPLATFORM_ENCRYPTION_KEYS", default=[])

DATABASES = {"default": env.db_url("DATABASE_URL", "postgres:///gpuplatform")}
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
REDIS_URL: str = env.str("REDIS_URL", "")

USE_TZ = True
TIME_ZONE = "UTC"
USE_I18N = False
