"""Jobs with several tasks, from the real `sky`."""

from decimal import Decimal

import pytest

from tests.jobs.backends import contract
from tests.support.browser import sign_in
from tests.support.follow import Followed
from tests.support.skypilot import USD_PER_GPU_HOUR

pytestmark = pytest.mark.skypilot


@pytest.fixture(scope="module")
def pipeline(sky_stack, search_api, pipeline_launch):
    pipeline_launch.result()
    return Followed.discovered(sky_stack, search_api, "pipe")


def test_a_pipeline_bills_each_stage_to_its_own_cost_owner(pipeline):
    job = pipeline.reaches("succeeded")
    assert [(task["name"], task["state"], task["cost_owner"]) for task in job["tasks"]] == [
        ("prepare", "succeeded", "search/indexing"),
        ("train", "succeeded", "search/ranking"),
    ]
    assert [(each["task"], each["gpus"]) for each in job["attempts"]] == [("prepare", "0"), ("train", "1")]

    prepare, train = (Decimal((end - start).total_seconds()) for start, end in pipeline.stretches())
    records = {record["cost_owner"]: record for record in pipeline.cost_records()}
    assert records.keys() == {"search/indexing", "search/ranking"}
    assert abs(records["search/indexing"]["duration_seconds"] - prepare) <= 1
    assert Decimal(records["search/indexing"]["gpu_hours"]) == 0
    billed = Decimal(records["search/ranking"]["total_usd"])
    assert abs(billed - train * Decimal(USD_PER_GPU_HOUR) / 3600) < Decimal("0.00001")


@pytest.mark.browser
def test_the_job_page_names_the_stages(sky_stack, pipeline, page):
    pipeline.reaches("succeeded")
    sky_stack.set_password("lead1", "a password for the browser")
    sign_in(page, sky_stack.url, "lead1", "a password for the browser")
    page.goto(f"{sky_stack.url}/jobs/{pipeline.id}/")
    stages = [text.split()[:3] for text in page.locator("#tasks li").all_inner_texts()]
    assert stages == [["prepare", "Succeeded", "search/indexing"], ["train", "Succeeded", "search/ranking"]]


@pytest.mark.thorough
def test_the_backend_keeps_the_contract_for_a_group(sky_stack, sky_rig, sky_backend, search_api):
    sky_rig.sky("jobs", "launch", "-y", "-d", "task.yaml", task=contract.GROUP)
    group = Followed.discovered(sky_stack, search_api, "duet")
    assert group.reaches("running")["gpus"] == "1"
    contract.check_a_group(sky_backend, group.ref)
    group.reaches("cancelled")
    assert {record["cost_owner"] for record in group.cost_records()} == {"search/indexing", "search/ranking"}
