"""What every REST route shares: the shape of lists and of refusals."""

from collections.abc import Iterator
from dataclasses import asdict
from difflib import get_close_matches
from typing import Any, NoReturn, TypeVar

from django.core.exceptions import ValidationError
from django.db.models import Model
from django.http import Http404
from rest_framework import exceptions, pagination, serializers, views
from rest_framework.fields import empty
from rest_framework.request import Request
from rest_framework.response import Response

from gpuplatform.accounts.models import CostOwner, Team, User
from gpuplatform.core.problems import Problem, Refusal

M = TypeVar("M", bound=Model)

MAX_UNKNOWN_KEYS = 50
NO_TOKEN = "Send the header `Authorization: Bearer TOKEN`. Make a token under API tokens."
NOT_FOUND = "There is nothing with this id, or you may not see it."
BAD_CURSOR = Problem("invalid", "This cursor is not one of ours. Follow `next` as it is given.", "cursor")


class ProblemSerializer(serializers.Serializer[Problem]):
    code = serializers.CharField(help_text="A fixed word for scripts, such as `not_found`.")
    message = serializers.CharField(help_text="What is wrong, and how to fix it.")
    field = serializers.CharField(allow_null=True, help_text="A parameter, or a path: `resources.memory`.")
    line = serializers.IntegerField(allow_null=True, help_text="In the spec, counted from 1.")


class RefusalSerializer(serializers.Serializer[Any]):
    errors = ProblemSerializer(many=True)  # type: ignore[assignment]


class Named(serializers.CharField):
    """A team, a cost owner or a user, by name."""

    def __init__(self, model: type[Team] | type[CostOwner] | type[User], **kwargs: Any) -> None:
        self.model = model
        super().__init__(**kwargs)

    def run_validation(self, data: Any = empty) -> Any:
        name = super().run_validation(data)
        if name is None:
            return None
        column = "username__iexact" if self.model is User else "name"
        if found := self.model._default_manager.filter(**{column: name}).first():
            return found
        raise serializers.ValidationError(
            f"There is no {self.model._meta.verbose_name} '{name[:100]}'.", "unknown_name"
        )


class OneOf(serializers.ChoiceField):
    """Its refusal lists the choices."""

    def fail(self, key: str, **kwargs: Any) -> NoReturn:
        if key != "invalid_choice":
            super().fail(key, **kwargs)
        message = f"'{str(kwargs['input'])[:100]}' is not one of: {', '.join(self.choices)}."
        raise serializers.ValidationError(message, key)


class SettingsSerializer(serializers.ModelSerializer[M]):
    serializer_choice_field = OneOf
    refuses_unknown_keys = False

    def to_internal_value(self, data: Any) -> Any:
        problems = self._mistaken_keys(list(data))
        try:
            values = super().to_internal_value(data)
        except serializers.ValidationError as error:
            raise Refusal([*problems, *problems_in(error.detail)]) from None
        if problems:
            raise Refusal(problems)
        return values

    def _mistaken_keys(self, given: list[str]) -> list[Problem]:
        """An unknown key is ignored, unless that would hide a mistake: it is misspelt, or none is known."""
        absent = [name for name, field in self.fields.items() if not field.read_only and name not in given]
        unknown = [key[:100] for key in given if key not in self.fields]
        problems = []
        for key in unknown[:MAX_UNKNOWN_KEYS]:
            if near := get_close_matches(key.lower(), absent, n=1, cutoff=0.8):
                fix = f"Did you mean '{near[0]}'?"
            elif self.refuses_unknown_keys or len(unknown) == len(given):
                fix = f"Use one of: {', '.join(absent)}." if absent else "Leave it out."
            else:
                continue
            problems.append(Problem("unknown_key", f"Unknown key '{key}'. {fix}", key))
        return problems


def refuse_page_numbers(request: Request) -> None:
    """Were they ignored, a script that counts pages would get the first one for ever."""
    for name, first in (("page", "1"), ("offset", "0")):
        if request.query_params.get(name) not in (None, "", first):
            raise Refusal(
                Problem("invalid", f"Lists take no `{name}`. Follow `next` until it is null.", name)
            )


class Pagination(pagination.CursorPagination):
    """Newest first. A cursor keeps its place while rows are added, and counts nothing."""

    ordering = "-id"
    page_size = 100
    page_size_query_param = "limit"
    max_page_size = 1000
    page_size_query_description = f"Default {page_size}; at most {max_page_size} are given."
    cursor_query_description = "From `next`."
    # Rows that tie in the ordering are passed by an offset. Past DRF's cutoff, `next` would go in a circle.
    offset_cutoff = 10**9

    def paginate_queryset(self, queryset: Any, request: Request, view: Any = None) -> list[Any] | None:
        refuse_page_numbers(request)
        try:
            return super().paginate_queryset(queryset, request, view)
        except (exceptions.NotFound, ValidationError, ValueError):
            raise Refusal(BAD_CURSOR) from None

    def get_paginated_response(self, data: Any) -> Response:
        return Response({"results": data, "next": self.get_next_link()})

    def get_paginated_response_schema(self, schema: dict[str, Any]) -> dict[str, Any]:
        return list_schema(schema)


def list_schema(results: dict[str, Any]) -> dict[str, Any]:
    next_link = {"type": "string", "format": "uri", "nullable": True, "description": "Null on the last page."}
    properties = {"results": results, "next": next_link}
    return {"type": "object", "required": list(properties), "properties": properties}


def caller(request: Request) -> User:
    assert isinstance(request.user, User)
    return request.user


def problems_in(detail: Any, field: str | None = None) -> Iterator[Problem]:
    """Flatten a serializer's nested errors."""
    if isinstance(detail, dict):
        for key, inner in detail.items():
            if key in ("detail", "non_field_errors"):
                yield from problems_in(inner, field)
            else:
                yield from problems_in(inner, f"{field}.{key}" if field else str(key))
    elif isinstance(detail, list):
        for inner in detail:
            yield from problems_in(inner, field)
    else:
        yield Problem(getattr(detail, "code", None) or "invalid", str(detail), field)


def handle_exception(error: Exception, context: dict[str, Any]) -> Response | None:
    if isinstance(error, Refusal):
        return Response({"errors": [asdict(problem) for problem in error.problems]}, status=error.status)
    if isinstance(error, exceptions.NotAuthenticated):
        error.detail = exceptions.ErrorDetail(NO_TOKEN, error.default_code)
    if isinstance(error, Http404):
        error = exceptions.NotFound(NOT_FOUND)
    response = views.exception_handler(error, context)
    if response is not None:
        response.data = {"errors": [asdict(problem) for problem in problems_in(response.data)]}
    return response
