from dataclasses import replace
from datetime import timedelta
from decimal import Decimal

import pytest
from django.utils import timezone

from costs.finance import corrections
from costs.models import Entry
from costs.tasks import post_job
from gpuplatform.accounts.orgfile.apply import apply_file
from jobs import doctor
from jobs.catalog.placement import Placement
from jobs.catalog.rates import offer_at
from jobs.states import State
from jobs.submit import submit
from tests.support.catalog import CATALOGS, load_catalogs, set_up_sites
from tests.support.fake_backend import launched, spec_text, work
from tests.support.organisation import api_as

ON_DEMAND_T4 = "{accelerators: 'T4:1', use_spot: false}"
P5_SPOT = [55.04, 47.2054, 14.582, 55.04, 14.246, 14.8686]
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
        (replace(AWS_T4, spot=True), "aws", "0.50"),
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


@pytest.fixture
def p5():
    rows = [f"p5,H100,8,192,2048,55.04,{usd},us-east-1,use1-az{n}\n" for n, usd in enumerate(P5_SPOT, 1)]
    load_catalogs(aws=CATALOGS["aws"] + "".join(rows))
    return Placement("aws", "us-east-1", "us-east-1a", "p5", 1, "H100", Decimal(8), spot=True)


def ran(org, backend, placement):
    job = launched(org.engineer, resources=ON_DEMAND_T4)
    run_for(2, job, backend, placement)
    return job


def estimated_usd(job):
    post_job(job.pk)
    return sum(Entry.objects.filter(job=job, estimated=True).values_list("usd", flat=True))


def advice():
    return " ".join(finding.text for finding in doctor.providers() if finding.status == "warning")


def test_spot_in_an_unknown_zone_is_billed_at_the_median_and_marked(org, backend, client, p5):
    job = ran(org, backend, p5)

    assert billed(job) == estimated_usd(job) == Decimal("62.074")
    assert api_as(org.engineer).get(f"/api/v1/jobs/{job.pk}/").json()["attempts"][0]["estimated"] is True
    client.force_login(org.admin)
    month = f"{job.attempts.get().ended_at:%Y-%m}"
    assert "1 job with an inferred start, end or rate" in client.get("/costs/finance/", {"month": month}).text


def test_a_known_zone_and_a_price_that_every_zone_has_are_no_estimates(org, backend, p5):
    apply_file("clouds: [{name: aws, zone_ids: {us-east-1a: use1-az3}}]")
    job = ran(org, backend, p5)
    assert (billed(job), estimated_usd(job)) == (Decimal("29.164"), 0)
    assert not offer_at(replace(p5, spot=False)).is_estimated


def test_a_zone_that_the_catalog_has_no_spot_price_for_gets_the_median():
    load_catalogs(aws=CATALOGS["aws"] + "g.small,T4,1,4,16,1.52,,us-east-1,use1-az3\n")
    offer = offer_at(replace(AWS_T4, spot=True, zone="use1-az3", nodes=2))
    assert (offer.usd_per_hour, offer.is_estimated) == (1, True)


def test_finance_settles_an_estimated_rate_by_accepting_or_correcting_it(org, backend, p5):
    accepted, corrected = ran(org, backend, p5), ran(org, backend, p5)
    signature = corrections.Signature(org.admin, "From the invoice.")
    attempt = corrected.attempts.get()

    corrections.accept_estimates(accepted.attempts.all(), signature)
    corrections.revise_attempt(attempt, Decimal(15), attempt.started_at, attempt.ended_at, signature)

    assert (billed(accepted), estimated_usd(accepted)) == (Decimal("62.074"), 0)
    assert (billed(corrected), estimated_usd(corrected)) == (30, 0)


def test_doctor_says_how_to_get_the_zone_ids_until_each_region_in_use_has_them(org, backend, p5):
    assert "aws ec2 describe-availability-zones" in advice()
    apply_file("clouds: [{name: aws, zone_ids: {eu-west-1a: euw1-az1}}]")
    assert "zone_ids" not in advice()

    ran(org, backend, p5)
    assert "no `zone_ids` for us-east-1" in advice()
    apply_file("clouds: [{name: aws, zone_ids: {us-east-1a: use1-az5}}]")
    assert "zone_ids" not in advice()
