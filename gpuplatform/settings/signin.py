"""Who gets in, and how often."""

from typing import Any

from gpuplatform.settings.environment import PRODUCTION, REDIS_URL, env

AUTH_USER_MODEL = "accounts.User"
KNOX_TOKEN_MODEL = "knox.AuthToken"  # which our ApiToken extends
AUTHENTICATION_BACKENDS = ["allauth.account.auth_backends.AuthenticationBackend"]
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": "django.contrib.auth.password_validation.MinimumLengthValidator", "OPTIONS": {"min_length": 10}},
    {"NAME": "django.contrib.auth.password_validation.CommonPasswordValidator"},
    {"NAME": "django.contrib.auth.password_validation.UserAttributeSimilarityValidator"},
]
LOGIN_URL = "account_login"
LOGIN_REDIRECT_URL = "home"
CSRF_FAILURE_VIEW = "gpuplatform.web.errors.csrf_failure"
# Also how long someone whom the identity provider has removed may stay signed in.
SESSION_COOKIE_AGE: int = env.int("GPUPLATFORM_SESSION_HOURS", 24 * 7) * 3600
PASSWORD_RESET_TIMEOUT = 3 * 24 * 3600

ACCOUNT_ADAPTER = "gpuplatform.accounts.signin.adapter.AccountAdapter"
ACCOUNT_EMAIL_VERIFICATION = "none"
ACCOUNT_LOGOUT_REDIRECT_URL = "account_login"
ACCOUNT_SESSION_REMEMBER = True
# A whole office may share one address, so the tight limit is the one per username.
ACCOUNT_RATE_LIMITS = {"login": "600/m/ip", "login_failed": "60/m/ip,10/5m/key"}
ALLAUTH_TRUSTED_PROXY_COUNT: int = env.int("GPUPLATFORM_PROXY_COUNT", 1 if PRODUCTION else 0)
API_CALLS_PER_MINUTE: int = env.int("GPUPLATFORM_API_CALLS_PER_MINUTE", 6000)  # for each user; 0: no limit

CACHES: dict[str, dict[str, Any]] = {"default": {"BACKEND": "django.core.cache.backends.locmem.LocMemCache"}}
if REDIS_URL:
    CACHES["default"] = {
        "BACKEND": "gpuplatform.accounts.signin.rate_limits.RedisWithLocalFallback",
        "LOCATION": [REDIS_URL],
        "KEY_PREFIX": "gpuplatform",
        "OPTIONS": {"socket_connect_timeout": 1, "socket_timeout": 1},
    }

OIDC_ISSUER: str = env.str("OIDC_ISSUER", "").rstrip("/")
OIDC_GROUPS_CLAIM: str = env.str("OIDC_GROUPS_CLAIM", "groups")
SOCIALACCOUNT_ADAPTER = "gpuplatform.accounts.signin.sso.SingleSignOnAdapter"
SOCIALACCOUNT_PROVIDERS: dict[str, Any] = {}
if OIDC_ISSUER:
    SOCIALACCOUNT_PROVIDERS["openid_connect"] = {
        "APP": {
            "provider_id": "sso",
            "name": env.str("OIDC_NAME", "single sign-on"),
            "client_id": env.str("OIDC_CLIENT_ID"),
            "secret": env.str("OIDC_CLIENT_SECRET", ""),
            "settings": {
                "server_url": OIDC_ISSUER,
                "oauth_pkce_enabled": True,
                "scope": env.str("OIDC_SCOPES", "openid profile email").split(),
            },
        }
    }
