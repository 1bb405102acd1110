import pytest

from gpuplatform.accounts.models import AuditEvent
from gpuplatform.accounts.orgfile.apply import apply_file
from jobs.catalog.models import Cloud
from jobs.catalog.sites import provider_names
from tests.support.forms import version_in

AWS = "/providers/clouds/aws/"


@pytest.fixture(autouse=True)
def admin(client, org):
    client.force_login(org.admin)


def test_a_clouds_form_left_open_overwrites_only_when_told_to_and_audits_both_values(client):
    mine = {"regions": "us-west-2", **version_in(client.get(AWS))}
    apply_file("clouds: [{name: aws, regions: [eu-west-1]}]")

    refused = client.post(AWS, mine)

    assert "Changed meanwhile to: eu-west-1" in refused.text
    assert Cloud.objects.get().regions == ["eu-west-1"]
    client.post(AWS, mine | version_in(refused))
    detail = AuditEvent.objects.get(action="cloud.save").detail
    assert detail == {"regions": ["us-west-2"], "regions_was": ["eu-west-1"]}


def test_the_providers_page_left_open_overwrites_only_when_told_to(client):
    mine = {"provider": ["aws"], **version_in(client.get("/providers/"))}
    apply_file("providers: [gcp, azure]")

    refused = client.post("/providers/", mine)

    assert "Changed meanwhile to: gcp, azure" in refused.text
    assert provider_names() == ["gcp", "azure"]
    assert [row["site"].name for row in refused.context["rows"] if row["chosen"]] == ["aws"]
    client.post("/providers/", mine | version_in(refused))
    assert provider_names() == ["aws"]
    assert AuditEvent.objects.get(action="providers.set").detail == {"was": ["gcp", "azure"]}
