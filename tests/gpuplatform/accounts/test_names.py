"""A form and the organisation file refuse the same things, in the same words."""

import pytest

from gpuplatform.accounts.models import Team, User
from gpuplatform.accounts.orgfile.apply import apply_file
from gpuplatform.core.problems import Refusal


@pytest.mark.parametrize(
    ("url", "data", "text", "said"),
    [
        ("/teams/", {"name": "Search"}, "teams: {name: Search}", "already a team search."),
        (
            "/teams/search/cost-owners/",
            {"name": "Search/Ranking"},
            "teams: {name: vision, cost_owners: [Search/Ranking]}",
            "already a cost owner search/ranking.",
        ),
        (
            "/users/new/",
            {"username": "new", "role": "engineer", "email": "ENG1@example.com"},
            "users: {username: new, email: ENG1@example.com}",
            "eng1 has this address.",
        ),
        (
            "/admin/accounts/grouprule/add/",
            {"group": "leads", "is_lead": "on"},
            "sso_groups: {group: leads, lead: true}",
            "Name the team that this group leads.",
        ),
    ],
)
def test_both_refuse(org, visit, url, data, text, said):
    assert said in visit(org.admin).post(url, data).text
    with pytest.raises(Refusal, match=said):
        apply_file(text)


def test_a_form_takes_no_second_encoding_of_an_accent(org, visit):
    Team.objects.create(name="e\u0301quipe")
    assert "That name is taken" in visit(org.admin).post("/teams/", {"name": "\u00e9quipe"}).text


def test_names_that_are_stored_in_two_cases_can_still_be_named(org):
    Team.objects.create(name="Search")
    assert apply_file("teams: {name: Search, members: [eng3]}").changes


def test_two_users_swap_addresses_in_one_file(org):
    apply_file(
        "users: [{username: eng1, email: eng2@example.com}, {username: eng2, email: eng1@example.com}]"
    )
    assert User.objects.get(email="eng1@example.com") == org.teammate
