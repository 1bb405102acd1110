import pytest

pytestmark = pytest.mark.skypilot

ORGANISATION = """
users: [{username: capped1}]
teams: [{name: capped, cost_owners: [capped/all], members: [capped1], limits: {max_gpus: 2}}]
"""
# It stands for machines at another provider, so that this test starts no job.
ELSEWHERE = """
owner = CostOwner.objects.get(name="capped/all")
Job.objects.create(name="elsewhere", origin="sample", team=owner.team, state="running", gpus=2)
"""
TASK = "resources: {accelerators: 'H100:1', labels: {showback_cost_owner_ref: capped/all}}\nrun: echo\n"


def test_the_real_sky_launch_is_refused_over_a_cap(sky_stack, sky_rig):
    sky_stack.apply(ORGANISATION)
    sky_stack.python(ELSEWHERE)
    try:
        launch = ["launch", "-y", "-c", "over-cap", "task.yaml"]
        result = sky_rig.sky(*launch, user="capped1", task=TASK, check=False)
    finally:
        sky_stack.python("Job.objects.filter(name='elsewhere').delete()")
    said = " ".join(result.stdout.split())
    assert result.returncode != 0
    assert "no room under the team's cap of 2 GPUs: it needs 1 GPU, with 2 GPUs in use by job" in said
    assert "/jobs/new/, where it waits its turn" in said
    assert sky_rig.allocations("over-cap") == {}
