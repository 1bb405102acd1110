from decimal import Decimal

import pytest

from costs.imports.rates import Rates
from costs.imports.reading import Machines
from gpuplatform.accounts.orgfile.apply import apply_file
from tests.costs.imports.support import imported, row


@pytest.fixture(autouse=True)
def _clusters(org):
    apply_file(
        """
        clusters:
          - {name: campus, infra: slurm/campus, usd_per_gpu_hour: {A100: 2, A100-80GB: 2.5, V100: 1, H100: 3}}
          - {name: lab, infra: slurm/hpc2, usd_per_gpu_hour: {L4: 1}}
          - {name: north, infra: k8s/a, provider: CoreWeave, usd_per_gpu_hour: {H100-80GB: 4, tesla-t4: 1}}
        """,
        None,
    )


def offer(provider, accelerator, rates=None):
    found = (rates or Rates()).offer(Machines(provider, "", "", accelerator, False, Decimal(1)))
    return found.provider, found.placement.accelerator, found.usd_per_hour


@pytest.mark.parametrize(
    ("written", "name", "rate"),
    [
        ("NVIDIA A100-SXM4-80GB", "A100-80GB", 2.5),
        ("nvidia_h100_80gb_hbm3", "H100", 3),
        ("h100", "H100", 3),
        ("Tesla V100-SXM2-32GB", "V100-32GB", None),  # The rate for V100 is that of another card.
        ("", "", None),
    ],
)
def test_a_gpu_is_priced_under_skypilots_name(written, name, rate):
    assert offer("Campus", written) == ("campus", name, rate)


def test_a_clusters_own_name_for_a_gpu_comes_first():
    assert offer("north", "NVIDIA H100 80GB HBM3") == ("CoreWeave", "H100-80GB", 4)
    assert offer("coreweave", "Tesla-T4") == ("CoreWeave", "tesla-t4", 1)


def test_a_slurm_cluster_is_found_by_its_own_name_and_may_have_only_one_type():
    assert offer("hpc2", "") == ("lab", "L4", 1)


def test_names_that_differ_in_case_get_one_spelling_within_a_file():
    rates = Rates()
    assert offer("Acme", "Gaudi2", rates) == offer("ACME", "gaudi2", rates) == ("Acme", "Gaudi2", None)
    assert offer("coreweave", "l40s", rates) == ("CoreWeave", "L40S", None)


def test_they_take_the_spelling_that_reports_already_have():
    imported(row(provider="Acme", accelerator="Gaudi2"))
    assert offer("acme", "GAUDI2") == ("Acme", "Gaudi2", None)
