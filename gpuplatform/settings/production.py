"""Behind a proxy with TLS. Nothing starts while a setting is unsafe."""

import os
from urllib.parse import urlsplit

from django.core.exceptions import ImproperlyConfigured

from gpuplatform.settings.environment import PRODUCTION, PUBLIC_URL
from gpuplatform.settings.unsafe import unsafe_settings

if PRODUCTION:
    if _faults := unsafe_settings(os.environ):
        raise ImproperlyConfigured("\n  - ".join(["These settings are unsafe for production:", *_faults]))

    SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = True
    SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https")
    SECURE_SSL_REDIRECT = True
    SECURE_SSL_HOST = urlsplit(PUBLIC_URL).netloc
    # A SkyPilot server beside us may call past the proxy, and follows no redirect.
    SECURE_REDIRECT_EXEMPT = [r"^api/v1/sky/policy/$"]
    SECURE_HSTS_SECONDS = 365 * 24 * 3600
    SECURE_HSTS_INCLUDE_SUBDOMAINS = SECURE_HSTS_PRELOAD = True
