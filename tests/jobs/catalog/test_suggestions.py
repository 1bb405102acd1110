import pytest

from gpuplatform.accounts.orgfile.apply import apply_file
from tests.support.catalog import CATALOGS, ask, load_catalogs, offers_of, ruled, set_up_sites

RESERVED_AND_V100 = """\
p5e.48xlarge,H200,8,192,2048,,20.3242,us-east-2,use2-az1
p3.2xlarge,V100,1,8,61,3.06,0.4803,us-east-1,use1-az2
p3.2xlarge,V100,1,8,61,3.06,0.5576,us-east-1,use1-az6
p3.2xlarge,V100,1,8,61,3.06,0.4829,us-east-2,use2-az1
p3.2xlarge,V100,1,8,61,3.06,0.5424,us-east-2,use2-az2
"""
CAPPED = "{{accelerators: 'V100:1', use_spot: true, max_hourly_cost: {}, infra: {}}}"


@pytest.fixture(autouse=True)
def sites(org):
    set_up_sites()
    load_catalogs(aws=CATALOGS["aws"] + RESERVED_AND_V100)


def refusal(org, resources, more=""):
    (problem,) = ask(org.engineer, resources, more).problems
    return problem.field, problem.message


def test_a_machine_with_no_on_demand_price_is_named_with_the_way_out(org):
    field, message = refusal(org, "{infra: aws, instance_type: p5e.48xlarge}")

    assert field == "resources.use_spot"
    assert message.startswith("There is no on-demand price for p5e.48xlarge in aws. Set use_spot: true.")
    assert ruled(org.engineer, "{infra: aws, instance_type: p5e.48xlarge, use_spot: true}")


@pytest.mark.parametrize("more", ["", "num_nodes: 2"])
def test_a_cap_that_only_some_zones_meet_says_so_and_names_one_that_works(org, more):
    field, message = refusal(org, CAPPED.format("0.5", "aws"), more)

    assert field == "resources.max_hourly_cost"
    assert "In aws us-east-2 it costs $0.48 to $0.54 a node-hour, and SkyPilot picks the zone" in message
    assert "Raise max_hourly_cost to 0.55" in message
    assert ruled(org.engineer, CAPPED.format("0.55", "aws"), more)


def test_a_pinned_zone_is_held_to_its_own_price_once_it_is_known(org):
    pinned = CAPPED.format("0.5", "aws/us-east-1/us-east-1a")
    assert "an admin has yet to set zone_ids" in refusal(org, pinned)[1]

    apply_file("clouds: [{name: aws, zone_ids: {us-east-1a: use1-az2, us-east-1b: use1-az6}}]")

    assert str(offers_of(ruled(org.engineer, pinned))[0].usd_per_hour) == "0.480300"
    assert "at $0.56 an hour" in refusal(org, pinned.replace("1a", "1b"))[1]


def test_an_instance_type_in_the_wrong_place_blames_the_place(org):
    field, message = refusal(org, "{infra: aws/eu-west-1, instance_type: m6i.large}")
    assert field == "resources.region"
    assert message.startswith("Nobody offers m6i.large in aws/eu-west-1. Nearest: aws us-east-1 (m6i.large")


def test_a_size_that_is_missing_only_in_one_place_names_the_place(org):
    _, message = refusal(org, "{infra: aws/eu-west-1, accelerators: T4, cpus: 16}")
    assert message.startswith("Nobody offers T4:1 in aws/eu-west-1 with these CPUs")


@pytest.mark.parametrize("resources", ["{accelerators: V100}", "{accelerators: T4, infra: aws/us-east-1}"])
def test_a_region_that_the_organisation_does_not_use_is_given_as_the_cause(org, resources):
    apply_file("clouds: [{name: aws, regions: [eu-west-1]}]")
    assert "this organisation uses only eu-west-1 of aws" in refusal(org, resources)[1]


OPT_IN = """\
g.small,T4,1,4,16,0.01,,me-central-1,mec1-az1
g.new,L4,1,4,16,1.00,,me-central-1,mec1-az1
"""


def test_a_region_that_needs_an_opt_in_is_used_only_when_it_is_named(org):
    def regions(resources):
        return {offer.placement.region for offer in offers_of(ruled(org.engineer, resources))}

    set_up_sites(providers="[aws]")
    load_catalogs(aws=CATALOGS["aws"] + OPT_IN)
    assert regions("{accelerators: T4}") == {"us-east-1", "eu-west-1"}
    [problem] = ask(org.engineer, "{accelerators: L4}").problems
    assert "me-central-1, which an account must opt in to" in problem.message

    assert regions("{accelerators: T4, infra: aws/me-central-1}") == {"me-central-1"}
    assert regions("{accelerators: T4, image_id: {me-central-1: ami-1}}") == {"me-central-1"}
    apply_file("clouds: [{name: aws, regions: [me-central-1, eu-west-1]}]")
    assert regions("{accelerators: T4}") == {"me-central-1", "eu-west-1"}
