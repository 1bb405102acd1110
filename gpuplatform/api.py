"""What every REST route shares: the shape of lists and of refusals."""

from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

from rest_framework import pagination, serializers, views
from rest_framework.fields import empty
from rest_framework.request import Request
from rest_framework.response import Response

from gpuplatform.accounts.models import Team, User
from gpuplatform.problems import Problem, Refusal


class ProblemSerializer(serializers.Serializer[Problem]):
    code = serializers.CharField()
    message = serializers.CharField()
    field = serializers.CharField(allow_null=True)
    line = serializers.IntegerField(allow_null=True)


class RefusalSerializer(serializers.Serializer[Any]):
    errors = ProblemSerializer(many=True)  # type: ignore[assignment]


class Named(serializers.CharField):
    """A team or a user, by name."""

    def __init__(self, model: type[Team] | type[User], **kwargs: Any) -> None:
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


class Pagination(pagination.CursorPagination):
    """Newest first. A cursor keeps its place while rows are added, and counts nothing."""

    ordering = "-id"
    page_size = 100
    page_size_query_param = "limit"
    max_page_size = 1000


def caller(request: Request) -> User:
    assert isinstance(request.user, User)
    return request.user


def problems_in(detail: Any, field: str | None = None) -> Iterator[Problem]:
    """Flatten a serializer's nested errors."""
    if isinstance(detail, dict):
        for key, inner in detail.items():
            general = key in ("detail", "non_field_errors")
            yield from problems_in(inner, field if general else f"{field}.{key}" if field else str(key))
    elif isinstance(detail, list):
        for inner in detail:
            yield from problems_in(inner, field)
    else:
        yield Problem(getattr(detail, "code", None) or "invalid", str(detail), field)


def handle_exception(error: Exception, context: dict[str, Any]) -> Response | None:
    if isinstance(error, Refusal):
        return Response({"errors": [asdict(problem) for problem in error.problems]}, status=error.status)
    response = views.exception_handler(error, context)
    if response is not None:
        response.data = {"errors": [asdict(problem) for problem in problems_in(response.data)]}
    return response
