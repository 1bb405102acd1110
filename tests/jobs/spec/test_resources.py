from decimal import Decimal

import pytest

from jobs.policy.task import build_task
from jobs.spec.model import Amount, Request, Spec, Spot
from tests.support.specs import accepted, placed_as_asked, refused


def sent(spec):
    resources = build_task(placed_as_asked(spec), "x", None)["resources"]
    return resources.get("ordered", [resources])


@pytest.mark.parametrize(
    ("written", "wanted", "ordered"),
    [
        ("H100:8", ["H100:8"], False),
        ("h100", ["h100:1"], False),
        ("T4:0.5", ["T4:0.5"], False),
        ("{L4: 1}", ["L4:1"], False),
        ("{A100:8, H100:8}", ["A100:8", "H100:8"], False),
        ("{L4, A100-80GB: 2}", ["L4:1", "A100-80GB:2"], False),
        ("[H100:8, A100]", ["H100:8", "A100:1"], True),
        ("null", ["None"], False),
    ],
)
@pytest.mark.parametrize("key", ["accelerators", "gpus"])
def test_accelerators_come_in_every_form_of_skypilots(key, written, wanted, ordered):
    spec = accepted(resources=f"\n  {key}: {written}")
    assert ([str(request.accelerator) for request in spec.requests], spec.ordered) == (wanted, ordered)


@pytest.mark.parametrize(
    ("more", "resources", "spot"),
    [
        ("", "{}", Spot.ALLOWED),
        ("cloud: cheapest", "{use_spot: false}", Spot.NEVER),
        ("cloud: aws", "{}", Spot.NEVER),
        ("", "{infra: gcp}", Spot.NEVER),
        ("cloud: aws", "{use_spot: true}", Spot.ALLOWED),
    ],
)
def test_spot_is_allowed_by_default_only_with_cheapest(more, resources, spot):
    assert accepted(more, resources).requests[0].spot is spot


@pytest.mark.parametrize(
    ("resources", "place", "infra"),
    [
        ("{infra: AWS/us-east-1/us-east-1a}", ("aws", "us-east-1", "us-east-1a"), "aws/us-east-1/us-east-1a"),
        ("{infra: 'kubernetes/arn:aws/prod'}", ("k8s", "arn:aws/prod", None), "k8s/arn:aws/prod"),
        ("{cloud: gcp, zone: us-central1-a}", ("gcp", None, "us-central1-a"), "gcp/*/us-central1-a"),
        ("{region: us-east-1}", (None, "us-east-1", None), "aws/us-east-1"),
    ],
)
def test_a_place_is_read_and_written_again(resources, place, infra):
    spec = accepted(resources=resources)
    [request] = spec.requests
    assert (request.cloud, request.region, request.zone) == place
    assert sent(spec)[0]["infra"] == infra


def test_an_alternative_overrides_infra_whole():
    spec = accepted(
        resources="{infra: aws/us-east-1, any_of: [{cpus: 2}, {infra: gcp}, {region: us-west-2}]}"
    )
    assert [each["infra"] for each in sent(spec)] == [
        "aws/us-east-1",
        "gcp",
        "aws/us-west-2",
    ]


@pytest.mark.parametrize(
    ("memory", "minimum"),
    [("64", "64+"), ("64GB", "64+"), ("64 GiB+", "64+"), ("1TB", "1024+"), ("512mb", "0.5+")],
)
def test_cpus_and_memory_go_to_skypilot_as_minimums(memory, minimum):
    [resources] = sent(accepted(resources=f"{{cpus: 16, memory: {memory}}}"))
    assert (resources["cpus"], resources["memory"]) == ("16+", minimum)


def test_skypilots_own_meaning_can_be_sent_too():
    request = Request(cpus=Amount(Decimal(16), exact=True), spot=Spot.ONLY)
    [resources] = sent(Spec("x", "true", requests=(request,)))
    assert (resources["cpus"], resources["use_spot"]) == ("16", True)


def test_alternatives_inherit_and_override():
    spec = accepted(
        resources="{gpus: T4, disk_size: 1TB, ordered: [{infra: aws, accelerators: A10G}, {cpus: 8}]}"
    )
    both = {"infra": "aws", "disk_size": 1024, "labels": {}}
    assert sent(spec) == [
        {"accelerators": {"A10G": 1}, "use_spot": False, **both},
        {"accelerators": {"T4": 1}, "cpus": "8+", "use_spot": True, **both},
    ]


@pytest.mark.parametrize(
    ("resources", "code"),
    [
        ("{accelerators: H100:0}", "invalid"),
        ("{accelerators: H100:-1}", "invalid"),
        ("{accelerators: H100:99999}", "invalid"),
        ("{accelerators: T4, gpus: H100:8}", "conflict"),
        ("{cloud: cheapest..}", "invalid"),
        ("{infra: aws, cloud: gcp}", "conflict"),
        ("{any_of: [{}], ordered: [{}]}", "conflict"),
        ("{any_of: [{labels: {showback_cost_owner_ref: other}}]}", "unknown_key"),
        ("{any_of: [{_cluster_config_overrides: {}}]}", "not_allowed"),
        ("{autostop: {hook: echo}}", "unknown_key"),
        ("{max_hourly_cost: 0}", "invalid"),
        ("{max_hourly_cost: '1,50'}", "invalid"),
        ("{ports: 70000}", "invalid"),
        ("{priority_class: urgent}", "invalid"),
        (f"{{any_of: [{'{}, ' * 65}]}}", "too_large"),
    ],
    ids=lambda value: value[:40],
)
def test_bad_resources_are_refused(resources, code):
    assert refused(resources=resources).code == code


def test_a_pinned_cloud_cannot_be_contradicted():
    assert refused("cloud: aws", "{any_of: [{infra: gcp}]}").code == "conflict"
