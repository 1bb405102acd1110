"""A filter that is silently ignored would pass off everyone's rows or spend as one team's."""

import re
from collections.abc import Callable
from dataclasses import asdict
from difflib import get_close_matches
from functools import cache

from django.http import HttpRequest, HttpResponse, JsonResponse

from gpuplatform.api.base import MAX_UNKNOWN_KEYS
from gpuplatform.api.views import whole_schema
from gpuplatform.core.problems import Problem

PAGING = {"cursor", "limit", "offset", "page"}  # The pagination explains the last two.


@cache
def _parameters_by_route() -> dict[str, list[str]]:
    return {
        re.sub(r"\{\w+\}", "N", path): [
            parameter["name"] for parameter in item["get"].get("parameters", []) if parameter["in"] == "query"
        ]
        for path, item in whole_schema()["paths"].items()
        if "get" in item
    }


def _mistaken_parameters(request: HttpRequest) -> list[Problem]:
    """Those that this route lacks, and that are, or look like, a filter of any route."""
    routes = _parameters_by_route()
    known = routes.get(re.sub(r"(?<=/)[0-9]+(?=/)", "N", request.path_info))
    if not known:
        return []
    filters = {name for names in routes.values() for name in names} - PAGING
    accepted = {*known, *PAGING}
    given = ("label" if name.startswith("label:") else name for name, value in request.GET.items() if value)
    unknown = [name[:100] for name in given if name not in accepted]
    return [
        Problem("unknown_key", f"This route takes no '{name}'. It takes: {', '.join(known)}.", name)
        for name in unknown[:MAX_UNKNOWN_KEYS]
        if get_close_matches(name.lower(), filters, cutoff=0.75)
    ]


def refuse_mistaken_filters(
    get_response: Callable[[HttpRequest], HttpResponse],
) -> Callable[[HttpRequest], HttpResponse]:
    def middleware(request: HttpRequest) -> HttpResponse:
        is_query = request.method == "GET" and request.path_info.startswith("/api/") and request.GET
        problems = _mistaken_parameters(request) if is_query else []
        if problems:
            return JsonResponse({"errors": [asdict(problem) for problem in problems]}, status=400)
        return get_response(request)

    return middleware
