from decimal import Decimal

import pytest

from gpuplatform.accounts.orgfile.apply import apply_file
from jobs.spec.gpu_memory import ByMemory, memory_gb
from tests.support.catalog import ask, offers_of, ruled, set_up_sites, task_of
from tests.support.specs import accepted, refused

GPUS = ("T4", "A100", "A100-80GB", "h100", "H200", "MI300X", "A100-SXM4-80GB", "mystery")


@pytest.mark.parametrize(
    ("written", "count", "allowed"),
    [
        ("80GB:8", 8, ["A100-80GB", "h100", "A100-SXM4-80GB"]),
        ("141gb+", 1, ["H200", "MI300X"]),
        ("NVIDIA:141GB+:2", 2, ["H200"]),
        ("amd:16GB+", 1, ["MI300X"]),
    ],
)
def test_memory_is_exact_unless_it_has_a_plus(written, count, allowed):
    [request] = accepted(resources=f"{{accelerators: '{written}'}}").requests
    assert request.accelerator.count == count
    assert list(filter(ByMemory.parse(request.accelerator.name).allows, GPUS)) == allowed


def test_a_name_is_no_memory_and_an_unknown_gpu_has_none():
    assert (ByMemory.parse("A100-80GB"), memory_gb("mystery")) == (None, None)
    assert "80GB+:8" in refused(resources="{accelerators: '80:8'}").message


def test_the_cheapest_gpu_with_that_memory_wins_and_skypilot_gets_its_name(org):
    set_up_sites(providers="[aws, lambda]")
    result = ruled(org.engineer, "{accelerators: '80GB+:8', use_spot: false}")
    offers = [(offer.placement.accelerator, offer.site, offer.usd_per_hour) for offer in offers_of(result)]
    assert offers == [("H200", "aws", 30), ("H100", "lambda", 32), ("H100", "aws", 50)]
    assert task_of(result)["resources"]["ordered"][0]["accelerators"] == {"H200": 8}
    assert result.warnings == ()


def test_a_cluster_offers_those_of_its_own_gpus_that_fit(org):
    set_up_sites(providers="[kube]")
    [offer] = offers_of(ruled(org.engineer, "{accelerators: '80GB:8'}"))
    assert (offer.placement.accelerator, offer.usd_per_hour) == ("H100", Decimal(16))
    [problem] = ask(org.engineer, "{accelerators: '40GB:8'}").problems
    assert "No provider offers 40GB:8. Nearest: H100 on kube" in problem.message


def test_without_prices_it_is_unpriced_and_not_free(org):
    apply_file("providers: [aws]")
    result = ruled(org.engineer, "{accelerators: '80GB:8'}")
    offers = [(offer.placement.accelerator, offer.usd_per_hour) for offer in offers_of(result)]
    assert offers == [("A100-80GB", None), ("H100", None)]
