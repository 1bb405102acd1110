from gpuplatform import __version__

REST_FRAMEWORK = {
    "DEFAULT_AUTHENTICATION_CLASSES": ["gpuplatform.accounts.tokens.BearerAuthentication"],
    "DEFAULT_THROTTLE_CLASSES": ["gpuplatform.accounts.signin.rate_limits.ApiThrottle"],
    "DEFAULT_PERMISSION_CLASSES": ["rest_framework.permissions.IsAuthenticated"],
    "DEFAULT_RENDERER_CLASSES": ["rest_framework.renderers.JSONRenderer"],
    "DEFAULT_CONTENT_NEGOTIATION_CLASS": "gpuplatform.api.requests.AnyAccept",
    "DEFAULT_PARSER_CLASSES": [
        "gpuplatform.api.requests.JsonParser",
        "gpuplatform.api.requests.FormOrJsonParser",
        "rest_framework.parsers.MultiPartParser",
    ],
    "DEFAULT_PAGINATION_CLASS": "gpuplatform.api.base.Pagination",
    "DEFAULT_SCHEMA_CLASS": "gpuplatform.api.schema.OperationSchema",
    "EXCEPTION_HANDLER": "gpuplatform.api.base.handle_exception",
    "TEST_REQUEST_DEFAULT_FORMAT": "json",
}
REST_KNOX = {"AUTH_HEADER_PREFIX": "Bearer"}
SPECTACULAR_SETTINGS = {
    "TITLE": "gpuplatform",
    "VERSION": __version__,
    "DESCRIPTION": (
        "[Make a token](/accounts/tokens/), and send `Authorization: Bearer TOKEN`. "
        "Money and GPU-hours are decimal strings, and times ISO 8601. "
        "`from` and `to` are dates in the organisation's time zone, both included. A list has `results`, "
        "and `next`: the address of its next page, or null. A refusal is a 4xx with `errors`."
    ),
    "SWAGGER_UI_DIST": "SIDECAR",
    "SWAGGER_UI_FAVICON_HREF": "SIDECAR",
    "SWAGGER_UI_SETTINGS": {"deepLinking": False},  # It logs an error for an operation id with an underscore.
    "SCHEMA_PATH_PREFIX": "/api/v1",
    "COMPONENT_SPLIT_REQUEST": True,
    "ENUM_NAME_OVERRIDES": {"JobStateEnum": "jobs.states.State"},
    "ENUM_GENERATE_CHOICE_DESCRIPTION": False,
    "POSTPROCESSING_HOOKS": [
        "drf_spectacular.hooks.postprocess_schema_enums",
        "gpuplatform.api.schema.add_plain_routes",
    ],
}
