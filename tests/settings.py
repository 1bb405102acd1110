import atexit
import os
import socket

from cryptography.fernet import Fernet

from gpuplatform.runtime.sandbox import find_bubblewrap
from gpuplatform.settings import *  # noqa: F403
from gpuplatform.settings import DATABASES

SECRET_KEY = "for tests"
ENCRYPTION_KEYS = [Fernet.generate_key().decode()]
PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
# Two runs may share one server.
DATABASES["default"]["TEST"] = {"NAME": f"test_gpuplatform_{os.getpid()}"}
DATABASES["default"]["CONN_MAX_AGE"] = 0  # a thread that kept one would stand in the way of dropping it
LISTEN_HOST = "127.0.0.1"  # as under `up`, so the local runner is on
BUBBLEWRAP = find_bubblewrap()
# Tests in this process call the tasks themselves; tests of a whole stack use real workers.
CELERY_BROKER_URL = "memory://"
SKYPILOT_API_SERVER_ENDPOINT = ""
PRICE_SOURCE = ""
CACHES = {"default": {"BACKEND": "django.core.cache.backends.locmem.LocMemCache"}}
PROMETHEUS_URL = PROMETHEUS_TOKEN = PROMETHEUS_TOKEN_FILE = ""
# Local jobs report their GPU use to this address. A port that we hold and never answer on is nobody else's.
_silent = socket.socket()
_silent.bind(("127.0.0.1", 0))
atexit.register(_silent.close)
PUBLIC_URL = f"http://127.0.0.1:{_silent.getsockname()[1]}"
# WhiteNoise would otherwise index every static file for each new test client.
WHITENOISE_AUTOREFRESH = True
