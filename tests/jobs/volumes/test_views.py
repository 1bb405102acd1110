import pytest

from gpuplatform.accounts.models import AuditEvent
from jobs.volumes.models import Volume

pytestmark = pytest.mark.usefixtures("volumes")


def test_an_engineer_sees_only_their_teams_volumes(client, org):
    client.force_login(org.engineer)
    assert [volume.name for volume in client.get("/datasets/volumes/").context["volumes"]] == ["ckpt", "far"]


def test_an_admins_change_is_audited_with_what_it_was(client, org):
    client.force_login(org.admin)
    volume = Volume.objects.get(name="ckpt")
    client.post(f"/datasets/volumes/{volume.pk}/", {"name": "ckpt", "site": "kube", "teams": [org.vision.pk]})
    detail = AuditEvent.objects.get(action="volume.change").detail
    assert (detail["teams_was"], detail["teams"], volume.team_names()) == (["search"], ["vision"], ["vision"])
