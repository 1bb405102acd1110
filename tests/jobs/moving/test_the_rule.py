from datetime import timedelta

import pytest
from django.urls import reverse

from gpuplatform.accounts.models import AuditEvent
from gpuplatform.accounts.orgfile.apply import apply_file
from gpuplatform.core.problems import Refusal
from jobs.moving.models import PlacementRule


def test_the_file_sets_it(org):
    assert PlacementRule.current().patience == timedelta(minutes=15)
    apply_file("placement: {move_on_minutes: 2.5}")
    assert PlacementRule.current().patience == timedelta(seconds=150)


@pytest.mark.parametrize("value", ["-1", "soon", "NaN", "99999999"])
def test_the_file_and_the_page_refuse_the_same_values(org, client, value):
    with pytest.raises(Refusal, match=r"placement\.move_on_minutes"):
        apply_file(f"placement: {{move_on_minutes: {value}}}")
    client.force_login(org.admin)
    assert client.post(reverse("moving:edit"), {"move_on_minutes": value}).context["form"].errors
    assert not PlacementRule.objects.exists()


def test_a_change_on_the_page_is_audited(org, client):
    client.force_login(org.admin)
    for _ in range(2):
        assert client.post(reverse("moving:edit"), {"move_on_minutes": "30"}).status_code == 302
    assert PlacementRule.current().move_on_minutes == 30
    assert AuditEvent.objects.filter(action="placement.change").count() == 1
