"""Requests as scripts really send them: any `Accept`, no last slash, JSON that is labelled as a form."""

import json
from collections.abc import Callable, Mapping
from io import BytesIO
from typing import IO, Any

from django.conf import settings
from django.core.exceptions import RequestDataTooBig
from django.http import HttpRequest, HttpResponse
from rest_framework import exceptions, negotiation, parsers
from rest_framework.request import Request


def optional_slash(
    get_response: Callable[[HttpRequest], HttpResponse],
) -> Callable[[HttpRequest], HttpResponse]:
    """A redirect would turn `POST /api/v1/jobs` into a GET, which answers 200 and submits nothing."""

    def middleware(request: HttpRequest) -> HttpResponse:
        if request.path_info.startswith("/api/") and not request.path_info.endswith("/"):
            request.path += "/"
            request.path_info += "/"
        return get_response(request)

    return middleware


class AnyAccept(negotiation.DefaultContentNegotiation):
    """Each route has one kind of reply, and a refusal is JSON, whatever the client asked for."""

    def select_renderer(self, request: Request, renderers: Any, format_suffix: str | None = None) -> Any:
        return renderers[0], renderers[0].media_type

    def select_parser(self, request: Request, parsers: Any) -> Any:
        if not request.content_type:
            return parsers[0]
        if parser := super().select_parser(request, parsers):
            return parser
        message = "Send a JSON object with `Content-Type: application/json`, or a form."
        raise exceptions.UnsupportedMediaType(request.content_type, message)


class JsonParser(parsers.JSONParser):
    def parse(
        self, stream: IO[Any], media_type: str | None = None, parser_context: Mapping[str, Any] | None = None
    ) -> Any:
        return _json_object(_read_body(stream))


class FormOrJsonParser(parsers.FormParser):
    """`curl -d '{...}'` calls its body a form."""

    def parse(
        self, stream: IO[Any], media_type: str | None = None, parser_context: Mapping[str, Any] | None = None
    ) -> Any:
        body = _read_body(stream)
        if body.lstrip().startswith(b"{"):
            return _json_object(body)
        return super().parse(BytesIO(body), media_type, parser_context)


def _read_body(stream: IO[bytes]) -> bytes:
    body = stream.read(settings.DATA_UPLOAD_MAX_MEMORY_SIZE + 1)
    if len(body) > settings.DATA_UPLOAD_MAX_MEMORY_SIZE:
        raise RequestDataTooBig
    return body


def _json_object(body: bytes) -> dict[str, Any]:
    try:
        data = json.loads(body)
        # JSON's escapes can spell half a character, which no reply could quote and no column hold.
        json.dumps(data, ensure_ascii=False, allow_nan=False).encode()
    except (ValueError, RecursionError) as error:
        raise exceptions.ParseError(f"The body is not valid JSON: {error}.") from None
    if not isinstance(data, dict):
        raise exceptions.ParseError('The body must be a JSON object: {"name": "value"}.')
    return data
