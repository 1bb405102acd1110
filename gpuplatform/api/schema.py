"""What the OpenAPI schema says beyond what each view declares."""

from http import HTTPStatus
from typing import Any

from drf_spectacular.openapi import AutoSchema

from gpuplatform.api import token_schema  # noqa: F401
from gpuplatform.api.base import RefusalSerializer

REFUSALS = {
    "400": "The input is wrong, or a policy refuses it.",
    "401": "The token is missing, expired or revoked.",
    "403": "The caller's role does not allow it.",
    "404": "There is no such thing, or the caller may not see it.",
    "429": "Too many calls. `Retry-After` says how many seconds to wait.",
    "4XX": "Any other refusal, such as 409 for a conflict or 413 for a body that is too large.",
}


class OperationSchema(AutoSchema):
    def get_operation(self, *args: Any, **kwargs: Any) -> dict[str, Any] | None:
        operation = super().get_operation(*args, **kwargs)
        if operation is None:
            return None
        for status, reply in operation["responses"].items():
            reply["description"] = reply.get("description") or HTTPStatus(int(status)).phrase
        for parameter in operation.get("parameters", []):
            if parameter["in"] == "path":
                parameter["schema"] = {"type": "integer", "minimum": 1}
                parameter.setdefault("description", f"The {parameter['name'].replace('_', ' ')}.")
        content = {"application/json": {"schema": self.resolve_serializer(RefusalSerializer, "response").ref}}
        for status in self._refusals(operation):
            operation["responses"][status] = {"description": REFUSALS[status], "content": content}
        return operation

    def _refusals(self, operation: dict[str, Any]) -> list[str]:
        places = {parameter["in"] for parameter in operation.get("parameters", [])}
        needs_token = bool(self.view.authentication_classes)
        possible = {
            "400": "query" in places or "requestBody" in operation,
            "401": needs_token,
            "403": needs_token,
            "404": "path" in places,
        }
        return [status for status in REFUSALS if possible.get(status, True)]


def _text_operation(name: str, summary: str, description: str, replies: dict[str, str]) -> dict[str, Any]:
    text = {"text/plain": {"schema": {"type": "string"}}}
    return {
        "operationId": name,
        "summary": summary,
        "description": description,
        "tags": ["service"],
        "responses": {status: {"description": said, "content": text} for status, said in replies.items()},
    }


def add_plain_routes(result: dict[str, Any], **_: Any) -> dict[str, Any]:
    """Those that machines call. They answer in plain text, and take no user's token."""
    policy = _text_operation(
        "sky_policy",
        "Judge a task for SkyPilot",
        "SkyPilot calls this, in its admin-policy protocol, with the token that `sky_policy` writes.",
        {"200": "The changed request.", "400": "Why it is refused.", "401": "The token is wrong."},
    )
    policy["responses"]["200"]["content"] = {"application/json": {"schema": {}}}
    readings = _text_operation(
        "reaper_readings",
        "Report a node's GPU use",
        "A job's sampler calls this with the output of `nvidia-smi`, and the token that its job was given.",
        {"2XX": "The seconds until the next report, or `stop`.", "4XX": "`stop`, or what is wrong."},
    )
    output = _text_operation(
        "job_output",
        "Send a job's output",
        "A job's machine calls this with the next part of its log, and the token that the job was given.",
        {"2XX": "When and where to go on.", "4XX": "`stop`, or what is wrong."},
    )
    ready = {"200": "`ok`", "503": "The database is away, or not migrated."}
    scraped = {"200": "The metrics.", "401": "The token is wrong.", "404": "No token is set."}
    metrics = _text_operation(
        "metrics", "Read Prometheus metrics", "Takes `GPUPLATFORM_METRICS_TOKEN`.", scraped
    )
    result["paths"] |= {
        "/healthz": {
            "get": _text_operation("healthz", "See that the app serves", "Needs no token.", {"200": "`ok`"})
        },
        "/readyz": {
            "get": _text_operation("readyz", "See that it can do its work", "Needs no token.", ready)
        },
        "/metrics": {"get": metrics},
        "/api/v1/sky/policy/": {"post": policy},
        "/api/v1/reaper/readings/": {"post": readings},
        "/api/v1/output/": {"post": output},
    }
    return result
