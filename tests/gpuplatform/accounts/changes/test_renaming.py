import pytest

from gpuplatform.accounts.changes.renaming import rename
from gpuplatform.accounts.models import Team
from gpuplatform.accounts.orgfile.apply import apply_file
from gpuplatform.core.problems import Refusal


@pytest.mark.parametrize(
    ("row", "text"),
    [
        ("search", "teams: {name: search, cost_owners: [search/ranking]}"),
        ("ranking", "teams: {name: search, cost_owners: [search/ranking]}"),
        ("engineer", "users: {username: ENG1}"),
    ],
)
def test_a_file_does_not_bring_an_old_name_back(org, row, text):
    for name in ("second", "third"):
        rename(getattr(org, row), name, org.admin)
    with pytest.raises(Refusal, match="is now called third"):
        apply_file(text)


def test_an_old_name_that_is_in_use_again_can_be_applied(org):
    rename(org.search, "retrieval", org.admin)
    Team.objects.create(name="search")
    assert apply_file("teams: {name: search, members: [eng3]}").changes
