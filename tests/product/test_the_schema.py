import re
from functools import partial

import pytest
import schemathesis
from django.core.management import call_command
from django.core.signals import request_finished, request_started
from django.core.wsgi import get_wsgi_application
from django.db import close_old_connections
from django.urls import resolve
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from schemathesis import GenerationMode, checks

from gpuplatform.api.views import whole_schema
from gpuplatform.operations import probes
from tests.product.calls import routes, undone

CHECKS = [
    checks.not_a_server_error,
    checks.status_code_conformance,
    checks.content_type_conformance,
    checks.response_headers_conformance,
    checks.response_schema_conformance,
]
EXAMPLES = 12  # of each operation, valid and invalid


def operations():
    for path, methods in whole_schema()["paths"].items():
        for method, operation in methods.items():
            yield path, method, operation


def route_of(path):
    if path in probes.ROUTES:
        return path
    found = resolve(re.sub(r"\{\w+\}", "1", path))
    return found.url_name or f"/{found.route}"


def test_it_is_valid_openapi_and_made_without_a_warning(tmp_path):
    call_command("spectacular", "--validate", "--fail-on-warn", "--file", tmp_path / "schema.yaml")


def test_it_has_every_route_of_the_api():
    served = {name for name, pattern in routes() if pattern.startswith("/api/")} - {"api-docs"}
    assert served - {route_of(path) for path, _, _ in operations()} == set()


def test_every_operation_explains_itself_its_parameters_and_its_refusals():
    for path, method, operation in operations():
        assert operation.get("summary"), (method, path)
        assert all(each.get("description") for each in operation.get("parameters", [])), (method, path)
        if "security" in operation:
            for status in ("401", "403", "429", "4XX"):
                shape = operation["responses"][status]["content"]["application/json"]["schema"]
                assert shape == {"$ref": "#/components/schemas/Refusal"}


def test_every_list_has_results_and_next():
    lists = [each for each in whole_schema()["components"]["schemas"].values() if "results" in str(each)]
    assert len(lists) >= 7
    for each in lists:
        assert set(each["properties"]) - {"notice"} == set(each["required"]) == {"results", "next"}


@pytest.fixture
def api(no_network):
    # As Django's own test client does: these would close the connection that holds the test's data.
    for signal in (request_started, request_finished):
        signal.disconnect(close_old_connections)
    yield schemathesis.openapi.from_wsgi("/api/v1/schema/", get_wsgi_application())
    for signal in (request_started, request_finished):
        signal.connect(close_old_connections)


@pytest.fixture
def examples(api, world, calls):
    """Each operation with the calls of the table that it describes, as a token, its ids, and the call."""

    def described(path, method):
        for name, call in calls:
            if (name, call.method) == (route_of(path), method.upper()):
                user = world.engineer if "engineer" in call.who else world.admin
                ids = dict(zip(re.findall(r"\{(\w+)\}", path), call.args, strict=True))
                yield {"Authorization": f"Bearer {world.tokens[user]}"}, ids, call

    return [(api[path][method], list(described(path, method))) for path, method, _ in operations()]


def send(case, headers):
    with undone():
        return case.call_and_validate(headers=headers, checks=CHECKS)


def test_the_reply_to_every_sound_call_fits_the_schema(examples):
    for operation, described in examples:
        assert described, operation.label
        for headers, ids, call in described:
            body = {"body": call.data, "media_type": "application/json"} if call.data else {}
            reply = send(operation.Case(path_parameters=ids, query=call.query, **body), headers)
            assert (reply.status_code < 300) == bool(call.who), operation.label


@pytest.mark.slow
@pytest.mark.parametrize("mode", [GenerationMode.POSITIVE, GenerationMode.NEGATIVE])
def test_schemathesis_finds_no_crash_and_no_reply_that_breaks_the_schema(examples, mode):
    for operation, [(headers, ids, _), *_] in examples:
        if mode == GenerationMode.NEGATIVE and not (operation.query or operation.body):
            continue
        cases = partial(operation.as_strategy, mode)
        # Invented ids find nothing, so most cases get real ones.
        strategy = st.one_of(cases(path_parameters=ids), cases()) if ids else cases()

        @given(case=strategy, headers=st.just(headers))
        @settings(max_examples=EXAMPLES, phases=[Phase.generate])
        def fuzz(case, headers):
            send(case, headers)

        fuzz()
