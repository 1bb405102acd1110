import pytest

from gpuplatform.accounts.models import AuditEvent, Membership
from gpuplatform.core.problems import Refusal
from jobs.policy.builtin.priority import SKY_PRIORITY, class_of
from jobs.submit import preview, submit
from tests.support.fake_backend import spec_text, work

URGENT = spec_text(resources="{accelerators: 'H100:1', priority_class: emergency}")


def emergencies():
    events = AuditEvent.objects.filter(action="job.emergency").order_by("pk")
    return list(events.values_list("actor__username", flat=True))


def test_an_emergency_needs_a_lead_of_the_paying_team_also_without_kueue(org):
    Membership.objects.create(user=org.other_lead, team=org.search)
    for user in (org.engineer, org.other_lead):
        with pytest.raises(Refusal, match="Only a lead of team search or an admin") as refusal:
            submit(URGENT, user)
        assert refusal.value.problems[0].line == 3
    assert emergencies() == []


def test_an_emergency_is_audited_once_from_preview_to_launch(org, backend):
    Membership.objects.create(user=org.admin, team=org.search)
    for user in (org.lead, org.admin):
        assert not preview(URGENT, user).problems
        work(submit(URGENT, user))
    assert emergencies() == ["lead1", "admin1"]
    assert [launch.task["resources"]["priority"] for launch in backend.launches] == [1000, 1000]


def test_skypilots_number_gives_back_its_class():
    assert all(class_of(number) is name for name, number in SKY_PRIORITY.items())
    assert [class_of(number) for number in (999, 100, -1, -1000)] == [
        *("interactive", "automated-low-priority", "lowest", "lowest")
    ]
