from importlib.util import find_spec
from pathlib import Path

from csp.constants import NONE, SELF

_package = Path(__file__).resolve().parent.parent
# A wheel holds templates/ and static/ inside the package; a checkout, beside it.
_assets = _package if (_package / "templates").is_dir() else _package.parent
_plotly = find_spec("plotly")  # found, not imported: that is slow

INSTALLED_APPS = [
    # The hooks of our apps run in this order.
    "gpuplatform.core",
    "gpuplatform.web",
    "gpuplatform.operations",
    "gpuplatform.accounts",
    "gpuplatform.api",
    "gpuplatform.notifications",
    "jobs",
    "jobs.catalog",
    "jobs.kueue",
    "jobs.dev",
    "jobs.limits",
    "jobs.admission",
    "jobs.sky_launch",
    "jobs.volumes",
    "jobs.secrets",
    "jobs.capacity",
    "jobs.moving",
    "jobs.spec_templates",
    "jobs.sweeps",
    "costs",
    "costs.budgets",
    "reaper",
    "gpuplatform.demo",
    "gpuplatform.accounts.admin_config.AdminConfig",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.humanize",
    "django.contrib.messages",
    "django.contrib.postgres",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
    "allauth",
    "allauth.account",
    "allauth.socialaccount",
    "allauth.socialaccount.providers.openid_connect",
    "django_ace",
    "django_filters",
    "django_htmx",
    "drf_spectacular",
    "drf_spectacular_sidecar",
    "knox",
    "pgtrigger",
    "rest_framework",
    "template_partials",
]
MIGRATION_MODULES = {"gpuplatform": "gpuplatform.migrations"}

MIDDLEWARE = [
    "gpuplatform.operations.probes.answer_probes",
    "django.middleware.security.SecurityMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "gpuplatform.operations.logs.log_requests",
    "gpuplatform.operations.uploads.BrokenUploadMiddleware",
    "csp.middleware.CSPMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "gpuplatform.api.requests.optional_slash",
    "gpuplatform.api.parameters.refuse_mistaken_filters",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "gpuplatform.web.middleware.LoginRequired",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "allauth.account.middleware.AccountMiddleware",
    "django_htmx.middleware.HtmxMiddleware",
    "gpuplatform.web.middleware.vary_on_htmx",
    "gpuplatform.accounts.middleware.organisation_time_zone",
    "gpuplatform.web.middleware.explain_wrong_method",
]

ROOT_URLCONF = "gpuplatform.urls"
WSGI_APPLICATION = "gpuplatform.wsgi.application"

TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [_assets / "templates"],
        "APP_DIRS": True,
        "OPTIONS": {
            "builtins": ["gpuplatform.web.templatetags.ui", "template_partials.templatetags.partials"],
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
                "gpuplatform.web.shell.shell",
            ],
        },
    }
]

STATIC_URL = "/static/"
STATICFILES_DIRS: list[Path | tuple[str, Path]] = [_assets / "static"]
if _plotly and _plotly.origin:
    STATICFILES_DIRS.append(("plotly", Path(_plotly.origin).parent / "package_data"))
WHITENOISE_USE_FINDERS = True

# Plotly adds its rules to an empty <style>; without that element's hash its legend lands outside the chart.
_EMPTY_STYLE = "'sha256-47DEQpj8HBSa+/TImW+5JCeuQeRkm5NMpJWZG3hSuFU='"
CONTENT_SECURITY_POLICY = {
    "DIRECTIVES": {
        "default-src": [SELF],
        "style-src": [SELF, _EMPTY_STYLE],
        "img-src": [SELF, "data:"],
        "base-uri": [NONE],
        "object-src": [NONE],
        "frame-ancestors": [NONE],
    }
}

# Above the limits of `jobs.spec.uploads`, so that a few files too many get its message and not a bare 400,
# and so that a thousand attached files do not each hold a temporary file open.
DATA_UPLOAD_MAX_NUMBER_FILES = 2000
FILE_UPLOAD_MAX_MEMORY_SIZE = 24 * 1024 * 1024
