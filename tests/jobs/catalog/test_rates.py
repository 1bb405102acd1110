from dataclasses import replace
from datetime import timedelta
from decimal import Decimal

import pytest
from django.utils import timezone

from costs.models import Entry
from costs.tasks import post_job
from gpuplatform.accounts.orgfile.apply import apply_file
from jobs.catalog.placement import Placement
from jobs.catalog.rates import offer_at
from jobs.states import State
from jobs.submit import submit
from tests.support.catalog import CATALOGS, load_catalogs, set_up_sites
from tests.support.fake_backend import launched, spec_text, work

ON_DEMAND_T4 = "{accelerators: 'T4:1', use_spot: false}"
ONE = Decimal(1)
AWS_T4 = Placement("aws", "us-east-1", "us-east-1a", "g.small", 1, "T4", ONE)
GCP_T4 = Placement("gcp", "us-central1", "us-central1-a", "n1-highmem-4", 1, "T4", ONE)


@pytest.fixture(autouse=True)
def sites(org, settings):
    settings.SKYPILOT_API_SERVER_ENDPOINT = "http://127.0.0.1:1"
    set_up_sites()


def billed(job):
    post_job(job.pk)
    return sum(Entry.objects.filter(job=job).values_list("usd", flat=True))


def run_for(hours, job, backend, placement=None):
    end = timezone.now()
    backend.of(job).start(end - timedelta(hours=hours), placement)
    backend.of(job).end(at=end)
    work(job)


def test_quoted_at_98_cents_and_landed_at_1_52_two_hours_cost_3_04(org, backend):
    job = launched(org.engineer, resources=ON_DEMAND_T4)
    assert (job.site, job.quoted_usd_per_hour) == ("gcp", Decimal("0.98"))
    assert "aws/us-east-1" in [each["infra"] for each in backend.launches[0].task["resources"]["ordered"]]

    run_for(2, job, backend, AWS_T4)

    assert job.attempts.get().provider == "aws"
    assert billed(job) == Decimal("3.04")


def test_two_nodes_of_8_gpus_at_1_28_cost_2_56_an_hour(org, backend):
    job = launched(org.engineer, resources="{accelerators: 'V100:8'}", more="num_nodes: 2\n")
    run_for(1, job, backend)

    assert (job.quoted_usd_per_hour, job.attempts.get().gpus) == (Decimal("2.56"), 16)
    assert billed(job) == Decimal("2.56")


def test_a_launch_that_never_got_capacity_costs_nothing(org, backend):
    job = launched(org.engineer, resources=ON_DEMAND_T4)
    backend.of(job).end(State.FAILED, timezone.now() + timedelta(hours=3), detail="No capacity.")
    work(job)

    assert (job.state, job.attempts.count()) == (State.FAILED, 0)
    assert billed(job) == 0


def test_the_cheapest_is_picked_again_at_dispatch(org, backend):
    job = submit(spec_text(resources=ON_DEMAND_T4), org.engineer)
    assert job.site == "gcp"
    load_catalogs(aws=CATALOGS["aws"].replace("1.52", "0.75"))

    work(job)

    assert (job.site, job.quoted_usd_per_hour) == ("aws", Decimal("0.75"))
    assert backend.launches[0].task["resources"]["ordered"][0]["infra"] == "aws/us-east-1"


@pytest.mark.parametrize(
    ("placement", "provider", "rate"),
    [
        (replace(AWS_T4, spot=True), "aws", "0.40"),
        (replace(AWS_T4, spot=True, zone="use1-az2"), "aws", "0.60"),
        (replace(AWS_T4, region=""), "aws", "1.52"),
        (replace(AWS_T4, region="", zone=""), "aws", None),
        (replace(AWS_T4, accelerator="", gpus_per_node=Decimal(0)), "aws", "1.52"),
        (replace(AWS_T4, instance_type="g.large", spot=True), "aws", None),
        (replace(AWS_T4, instance_type="delisted"), "aws", None),
        (replace(GCP_T4, nodes=3), "gcp", "2.94"),
        (replace(GCP_T4, accelerator="", gpus_per_node=Decimal(0)), "gcp", "0.28"),
        (replace(GCP_T4, accelerator="V100"), "gcp", None),
        (replace(GCP_T4, instance_type="TPU-VM", accelerator="tpu-v6e-8"), "gcp", "21.60"),
        (
            Placement("k8s", "prod", nodes=2, accelerator="h100", gpus_per_node=Decimal("0.5")),
            "nebius",
            "2.00",
        ),
        (Placement("k8s", "prod", accelerator="T4", gpus_per_node=ONE), "nebius", None),
        (Placement("k8s", "prod"), "nebius", "0"),
        (Placement("k8s", "unknown", accelerator="H100", gpus_per_node=ONE), "k8s", None),
        (Placement("slurm", "hpc", "gpu", accelerator="H100", gpus_per_node=ONE), "hpc", "2.50"),
        (Placement("hpc", accelerator="H100", gpus_per_node=ONE), "hpc", "2.50"),
        (Placement("local", accelerator="H100", gpus_per_node=ONE), "local", "3.00"),
        (Placement("runpod", "US", accelerator="H100", gpus_per_node=ONE), "runpod", None),
    ],
)
def test_the_rate_of_a_placement(placement, provider, rate):
    offer = offer_at(placement)
    assert (offer.provider, offer.usd_per_hour) == (provider, rate and Decimal(rate))


def test_an_accounts_zone_names_lead_to_the_zones_own_spot_price():
    apply_file("clouds: [{name: aws, zone_ids: {us-east-1a: use1-az2}}]")
    assert offer_at(replace(AWS_T4, spot=True)).usd_per_hour == Decimal("0.60")


def test_a_slurm_partition_may_have_rates_of_its_own():
    apply_file("clusters: [{name: fast, infra: slurm/hpc/fast, usd_per_gpu_hour: {H100: 9}}]")
    placement = Placement("slurm", "hpc", "fast", accelerator="H100", gpus_per_node=ONE)
    assert (offer_at(placement).cluster, offer_at(replace(placement, zone="slow")).cluster) == ("fast", "hpc")
