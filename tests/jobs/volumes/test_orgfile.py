import pytest

from gpuplatform.accounts.changes.teams import delete_unused
from gpuplatform.accounts.models import Team
from gpuplatform.accounts.orgfile.apply import apply_file
from gpuplatform.core.problems import Refusal
from jobs.volumes.models import Volume

pytestmark = pytest.mark.usefixtures("volumes")


def test_teams_that_are_given_replace_the_list_and_omitted_ones_stay():
    text = "volumes: [{name: ckpt, site: kube, teams: vision}, {name: far, site: AWS}]"
    assert apply_file(text).changes == ["Changed the teams of volume ckpt from search to vision."]
    assert apply_file(text).changes == []
    assert Volume.objects.get(name="far").team_names() == ["search"]


@pytest.mark.parametrize(
    ("item", "words"),
    [
        ("{name: new, site: kube, teams: [serch]}", "Did you mean 'search'?"),
        ("{name: new, site: cube}", "Did you mean 'kube'?"),
        ("{name: new, site: local}", "The local runner has no volumes"),
        ("{name: a b, site: kube}", "sky volumes ls"),
    ],
)
def test_a_mistake_is_named_and_nothing_is_written(item, words):
    with pytest.raises(Refusal, match=words):
        apply_file(f"volumes: [{item}]")
    assert Volume.objects.count() == 3


def test_a_team_that_has_only_a_volume_is_told_so_when_it_is_deleted(org):
    team = Team.objects.create(name="new")
    Volume.objects.create(name="spare", site="aws").teams.add(team)
    with pytest.raises(Refusal, match="new still has volumes"):
        delete_unused(team, org.admin)
