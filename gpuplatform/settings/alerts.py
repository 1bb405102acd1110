"""Budgets, and the ways in which people are told of things."""

from decimal import Decimal

from django.core.exceptions import ImproperlyConfigured

from gpuplatform.settings.environment import env


def _number(name: str, default: str) -> Decimal:
    text = env.str(name, "").strip() or default
    if not text.replace(".", "", 1).isdecimal() or Decimal(text) > 1_000_000:
        raise ImproperlyConfigured(f"{name} must be a number from 0 to 1000000, such as {default}.")
    return Decimal(text)


# From the warning until a `stop` budget stops a job.
BUDGET_GRACE_SECONDS = int(_number("GPUPLATFORM_BUDGET_GRACE_SECONDS", "120"))
# What a budget counts for use whose price is not known: for each GPU, or for a job without any.
BUDGET_UNPRICED_USD_PER_GPU_HOUR = _number("GPUPLATFORM_UNPRICED_USD_PER_GPU_HOUR", "10")
BUDGET_UNPRICED_USD_PER_CPU_JOB_HOUR = _number("GPUPLATFORM_UNPRICED_USD_PER_CPU_JOB_HOUR", "1")

WEBHOOK_ALLOW_PRIVATE: bool = env.bool("WEBHOOK_ALLOW_PRIVATE", False)
WEBHOOK_CA_BUNDLE: str = env.str("WEBHOOK_CA_BUNDLE", "")

EMAIL_HOST: str = env.str("EMAIL_HOST", "")  # empty: no email is sent
EMAIL_PORT = int(_number("EMAIL_PORT", "25"))
EMAIL_HOST_USER: str = env.str("EMAIL_HOST_USER", "")
EMAIL_HOST_PASSWORD: str = env.str("EMAIL_HOST_PASSWORD", "")
EMAIL_USE_TLS: bool = env.bool("EMAIL_USE_TLS", False)
EMAIL_USE_SSL: bool = env.bool("EMAIL_USE_SSL", False)
EMAIL_TIMEOUT = 10
DEFAULT_FROM_EMAIL: str = env.str("EMAIL_FROM", "") or "gpuplatform@localhost"
if EMAIL_USE_TLS and EMAIL_USE_SSL:
    raise ImproperlyConfigured(
        "Set EMAIL_USE_TLS (STARTTLS, port 587) or EMAIL_USE_SSL (port 465), not both."
    )
