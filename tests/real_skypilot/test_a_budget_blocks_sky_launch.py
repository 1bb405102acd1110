import pytest

pytestmark = pytest.mark.skypilot

ORGANISATION = """
users: [{username: spender1}]
teams: [{name: spent, cost_owners: [spent/all], members: [spender1]}]
budgets: [{team: spent, usd: "100", action: block}]
"""
HISTORY = """
from datetime import timedelta
from django.utils import timezone
from costs import ledger
owner, now = CostOwner.objects.get(name="spent/all"), timezone.now()
job = Job.objects.create(
    name="earlier", origin="imported", team=owner.team, cost_owner=owner, state="succeeded", ended_at=now
)
job.attempts.create(
    number=1, key="earlier", provider="lab", gpus=1, usd_per_hour=720_000,
    started_at=now - timedelta(seconds=1), ended_at=now,
)
ledger.post([job.pk])
"""
TASK = "resources: {accelerators: 'H100:1', labels: {showback_cost_owner_ref: spent/all}}\nrun: echo never\n"


def test_the_real_sky_launch_is_refused_under_block(sky_stack, sky_rig):
    sky_stack.apply(ORGANISATION)
    sky_stack.python(HISTORY)
    launch = ["launch", "-y", "-c", "over-budget", "task.yaml"]
    result = sky_rig.sky(*launch, user="spender1", task=TASK, check=False)
    assert result.returncode != 0
    assert "The monthly budget of team spent is used up: $200.00 of $100.00" in " ".join(
        result.stdout.split()
    )
    assert sky_rig.allocations("over-budget") == {}
