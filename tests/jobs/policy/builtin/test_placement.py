from datetime import timedelta
from decimal import Decimal

import pytest
from django.utils import timezone

from gpuplatform.accounts.orgfile.apply import apply_file
from jobs.catalog.models import PriceList
from jobs.catalog.offers import DEFAULT_AWS_REGIONS
from jobs.policy.base import Plan, Submission
from jobs.policy.builtin.placement import MAX_OPTIONS
from jobs.policy.pipeline import run_pipeline
from jobs.spec.model import COST_OWNER_LABEL, Accelerator, Amount, Request, Spec, Spot
from tests.support.catalog import CATALOGS, ask, load_catalogs, offers_of, ruled, said, set_up_sites, task_of

T4 = Accelerator("T4", Decimal(1))
H100 = Accelerator("H100", Decimal(8))


def prices(result):
    return [
        (offer.site, offer.placement.spot, offer.usd_per_hour and float(offer.usd_per_hour))
        for offer in offers_of(result)
    ]


def test_the_cheapest_comes_first_and_dearer_offers_are_its_fallbacks(org):
    set_up_sites()
    result = ruled(org.engineer, "{accelerators: t4}")

    assert prices(result) == [
        ("aws", True, 0.4),
        ("gcp", True, 0.5),
        ("gcp", False, 0.98),
        ("aws", False, 1.52),
        ("aws", False, 1.7),
        ("aws", True, 1.9),
    ]
    assert said(result, "placement") == (
        "Runs on aws us-east-1 (g.small, T4:1, spot), at $0.40 an hour. Spot saves $1.12 an hour (74%)."
    )
    first, second, *_ = task_of(result)["resources"]["ordered"]
    assert (first["infra"], first["instance_type"], first["use_spot"]) == ("aws/us-east-1", "g.small", True)
    assert (second["cpus"], second["memory"], second["accelerators"]) == ("4", "26", {"T4": 1})


@pytest.mark.parametrize(
    ("resources", "more", "expected"),
    [
        ("{accelerators: T4}", "cloud: aws", ("aws", "g.small", "1.52")),
        ("{accelerators: T4, region: eu-west-1, use_spot: true}", "cloud: aws", ("aws", "g.small", "1.70")),
        ("{accelerators: T4, zone: use1-az2, use_spot: true}", "cloud: aws", ("aws", "g.small", "0.60")),
        ("{accelerators: T4, infra: aws/us-east-1/us-east-1c}", "", ("aws", "g.small", "1.52")),
        ("{accelerators: T4, cpus: 5}", "", ("aws", "g.large", "2.00")),
        ("{accelerators: T4, memory: 4GB}", "cloud: gcp", ("gcp", "n1-standard-2", "0.80")),
        ("{instance_type: g.large}", "", ("aws", "g.large", "2.00")),
        ("{accelerators: 'B200:8'}", "", ("gcp", "a4-highgpu-8g", "90")),
        ("{accelerators: 'H100:8'}", "cloud: lambda", ("lambda", "gpu_8x_h100", "32")),
        ("{accelerators: 'H100:8'}", "", ("kube", "", "16")),
        ("{accelerators: 'H100:8'}", "num_nodes: 3", ("hpc", "", "60")),
        ("{accelerators: 'H100:0.5', infra: slurm}", "", ("hpc", "", "1.25")),
        ("{accelerators: {'H100:8', 'V100:8'}}", "", ("lambda", "gpu_8x_v100", "1.28")),
        ("{accelerators: ['H100:8', 'V100:8']}", "", ("kube", "", "16")),
        ("{accelerators: 'H100:8', ports: 80}", "num_nodes: 3", ("aws", "p.big", "60")),
        ("{}", "", ("kube", "", "0")),
        ("{}", "cloud: aws", ("aws", "m6i.2xlarge", "0.40")),
        ("{cpus: 2}", "cloud: aws", ("aws", "m6i.large", "0.10")),
        ("{instance_type: t3.2xlarge}", "", ("aws", "t3.2xlarge", "0.05")),
    ],
)
def test_what_a_request_gets(org, resources, more, expected):
    set_up_sites()
    best = offers_of(ruled(org.engineer, resources, more))[0]
    assert (best.site, best.placement.instance_type, best.usd_per_hour) == (
        *expected[:2],
        Decimal(expected[2]),
    )


def test_a_cap_holds_for_every_fallback_and_every_zone_that_it_may_land_in(org):
    set_up_sites()
    assert prices(ruled(org.engineer, "{accelerators: T4, max_hourly_cost: 1}")) == [
        ("aws", True, 0.4),
        ("gcp", True, 0.5),
        ("gcp", False, 0.98),
    ]
    # us-east-1 has a zone at $0.60.
    assert prices(ruled(org.engineer, "{accelerators: T4, max_hourly_cost: 0.5}")) == [("gcp", True, 0.5)]


def test_an_unknown_price_comes_last_and_never_passes_a_cap(org):
    set_up_sites("clusters: [{name: bare, infra: k8s/bare}]", "providers: [bare, nebius, lambda]")

    assert prices(ruled(org.engineer, "{accelerators: 'H100:8'}")) == [
        ("lambda", False, 32),
        ("bare", False, None),
        ("nebius", False, None),
    ]
    assert prices(ruled(org.engineer, "{accelerators: 'H100:8', max_hourly_cost: 40}")) == [
        ("lambda", False, 32)
    ]
    assert "No prices are loaded for nebius" in ruled(org.engineer, "{}", "cloud: nebius").warnings[0]


def test_many_cheap_spot_regions_leave_room_for_on_demand_and_other_clouds(org):
    set_up_sites()
    rows = (f"g.small,T4,1,4,16,5,0.1,{region},z\n" for region in DEFAULT_AWS_REGIONS if "us-" not in region)
    load_catalogs(aws=CATALOGS["aws"] + "".join(rows))

    found = prices(ruled(org.engineer, "{accelerators: T4}"))

    assert len(found) == MAX_OPTIONS
    assert found[-3:] == [("gcp", True, 0.5), ("gcp", False, 0.98), ("aws", False, 1.52)]


def test_a_cloud_can_be_kept_to_some_regions(org):
    set_up_sites("clouds: [{name: aws, regions: [eu-west-1]}]", providers="[aws]")
    assert {offer.placement.region for offer in offers_of(ruled(org.engineer, "{accelerators: T4}"))} == {
        "eu-west-1"
    }


@pytest.mark.parametrize(
    ("resources", "more", "field", "advice"),
    [
        ("{accelerators: 'T4:3'}", "", "resources.accelerators", "Nearest: T4:1."),
        ("{accelerators: 'V10:8'}", "", "resources.accelerators", "Nearest: V100:8"),
        ("{accelerators: 'H100:8'}", "cloud: kube\nnum_nodes: 3", "cloud", "on 3 nodes. Nearest: hpc"),
        ("{accelerators: T4, cpus: 500}", "", "resources.cpus", "Nearest: aws g.large (16 CPUs, 64 GB)"),
        ("{accelerators: T4, max_hourly_cost: 0.1}", "", "resources.max_hourly_cost", "at $0.40 an hour"),
        ("{accelerators: T4, region: mars}", "cloud: aws", "resources.region", "Nearest: aws us-east-1"),
        ("{accelerators: T4}", "cloud: lambda", "cloud", "lambda does not offer T4:1. Nearest: aws"),
        ("{accelerators: 'V100:8', disk_tier: high}", "", "resources.disk_tier", "Nearest: lambda"),
        ("{instance_type: g.lage}", "", "resources.instance_type", "Nearest: g.large"),
        ("{accelerators: T4}", "cloud: azure", "cloud", "one of: aws, gcp, lambda, kube, hpc."),
    ],
)
def test_a_request_that_nobody_offers_is_refused_with_the_nearest(org, resources, more, field, advice):
    set_up_sites()
    (problem,) = ask(org.engineer, resources, more).problems
    assert problem.field == field
    assert advice in problem.message


def test_a_disk_tier_is_sent_only_where_skypilot_takes_it(org):
    set_up_sites()
    result = ruled(org.engineer, "{accelerators: 'H100:8', disk_tier: high, use_spot: false}")

    sent = {each["infra"]: each.get("disk_tier") for each in task_of(result)["resources"]["ordered"]}
    assert sent == {"k8s/prod": None, "slurm/hpc": None, "aws/us-east-1": "high"}
    assert result.warnings == ("disk_tier has no effect on kube.",)


def test_old_prices_are_called_old(org):
    set_up_sites()
    PriceList.objects.update(loaded_at=timezone.now() - timedelta(days=15))
    assert ruled(org.engineer, "{accelerators: T4}").warnings == ("The prices of aws are 2\xa0weeks old.",)


def test_the_local_runner_takes_any_accelerator_and_says_what_it_cannot_do(org):
    assert prices(ruled(org.engineer, "{accelerators: 'h100:2'}")) == [("local", False, 6)]

    result = ruled(org.engineer, "{accelerators: 'A100:8'}", "num_nodes: 2\nfile_mounts: {/data: 's3://b/x'}")

    assert result.warnings == (
        "local has no rate for A100, so this job's cost will show as unpriced.",
        "The local runner starts one process, not 2 nodes.",
        "The local runner mounts no buckets, so /data will be missing.",
    )


@pytest.mark.parametrize(
    ("written", "meant"),
    [("H10O", "H100"), ("h1oo", "H100"), ("a100-80", "A100-80GB"), ("l40s", None), ("Gaudi2", None)],
)
def test_a_mistyped_gpu_is_pointed_out_where_any_name_is_taken(org, written, meant):
    *doubts, unpriced = ruled(org.engineer, f"{{accelerators: {written}}}").warnings
    assert doubts == ([f"{written} is no known GPU. Did you mean {meant}?"] if meant else [])
    assert "unpriced" in unpriced


def test_a_mistyped_gpu_is_pointed_out_when_another_choice_is_offered(org):
    set_up_sites()
    load_catalogs(aws=CATALOGS["aws"].replace("H200", "H300"))
    warnings = ruled(org.engineer, "{accelerators: {H10O:8, H300:8}}").warnings
    assert warnings == ("H10O is no known GPU. Did you mean H100?",)


@pytest.mark.parametrize(
    "setting", [{"SKYPILOT_API_SERVER_ENDPOINT": "http://127.0.0.1:1"}, {"LISTEN_HOST": "0.0.0.0"}]
)
def test_without_the_local_runner_an_admin_must_name_providers(org, settings, setting):
    setattr(settings, *setting.popitem())
    (problem,) = ask(org.engineer, "{}").problems
    assert problem.code == "no_provider"
    assert "`providers`" in problem.message


@pytest.mark.parametrize(
    ("asked", "expected"),
    [
        (Request(H100, spot=Spot.ONLY), [("aws", True, 20)]),
        (Request(T4, cpus=Amount(Decimal(16), exact=True), spot=Spot.NEVER), [("aws", False, 2)]),
        (Request(T4, cpus=Amount(Decimal(15), exact=True), spot=Spot.NEVER), []),
        (Request(H100, "k8s", "prod", spot=Spot.NEVER), [("kube", False, 16)]),
        (Request(H100, "k8s", "other", spot=Spot.NEVER), []),
        (Request(T4, "slurm", spot=Spot.NEVER), [("hpc", False, None)]),
        (Request(None, "k8s", instance_type="4CPU--16GB--H100:2", spot=Spot.NEVER), [("kube", False, 4)]),
        (Request(T4, "runpod", spot=Spot.NEVER), [("runpod", False, None)]),
    ],
)
def test_sky_launch_keeps_skypilots_meaning(org, asked, expected):
    set_up_sites()
    apply_file("providers: [aws, gcp, kube, hpc]" if asked.cloud != "runpod" else "providers: [aws, runpod]")
    spec = Spec("", "", (asked,), labels={COST_OWNER_LABEL: "search/ranking"})
    assert prices(run_pipeline(Plan(spec), Submission(org.engineer, from_sky=True))) == expected
