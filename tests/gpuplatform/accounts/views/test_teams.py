import pytest

from costs.budgets.models import Budget
from gpuplatform.accounts.access import cost_owners_of, is_member, manages_team
from gpuplatform.accounts.models import AuditEvent, Team
from tests.gpuplatform.notifications.support import make_webhook, tell
from tests.support.organisation import make_job


def test_a_lead_adds_promotes_and_removes_people(org, visit):
    lead, newcomer = visit(org.lead), org.other_engineer
    assert "no active user" in lead.post("/teams/search/members/", {"username": "x", "place": "lead"}).text
    lead.post("/teams/search/members/", {"username": "eng3", "place": "member"})
    assert is_member(newcomer, org.search.pk)
    lead.post(f"/teams/search/members/{newcomer.pk}/", {"place": "lead"})
    assert manages_team(newcomer, org.search.pk)
    for user in (newcomer, org.lead):
        lead.post(f"/teams/search/members/{user.pk}/", {"place": "none"})
    assert not is_member(newcomer, org.search.pk)
    assert manages_team(org.lead, org.search.pk)
    assert AuditEvent.objects.filter(actor=org.lead).count() == 3


def test_a_lead_adds_and_retires_only_their_own_cost_owners(org, visit):
    lead = visit(org.lead)
    lead.post("/teams/search/cost-owners/", {"name": "search/new"})
    lead.post(f"/teams/search/cost-owners/{org.ranking.pk}/", {"active": "no"})
    assert [owner.name for owner in cost_owners_of(org.engineer)] == ["search/new"]
    assert "taken" in lead.post("/teams/search/cost-owners/", {"name": "vision/detection"}).text
    assert lead.post(f"/teams/search/cost-owners/{org.detection.pk}/", {"active": "no"}).status_code == 404


@pytest.mark.parametrize(("who", "status"), [("engineer", 403), ("finance", 403), ("other_lead", 404)])
def test_others_cannot_change_a_team(org, visit, who, status):
    reply = visit(getattr(org, who)).post("/teams/search/members/", {"username": "eng3", "place": "lead"})
    assert reply.status_code == status
    assert not is_member(org.other_engineer, org.search.pk)


@pytest.mark.parametrize("name", ["a/b", "..", "a\\b", "a?b", "a#b", "a%2f", "SEARCH", "a\0", "x" * 101])
def test_a_team_name_is_safe_in_an_address_and_unlike_any_other(org, visit, name):
    assert "field-error" in visit(org.admin).post("/teams/", {"name": name}).text
    assert Team.objects.count() == 2


@pytest.mark.parametrize("name", ["R&D Zürich", "検索", "a<b>"])
def test_any_other_name_leads_to_its_page(org, visit, name):
    assert visit(org.admin).post("/teams/", {"name": name}, follow=True).context["team"].name == name


def test_only_admins_add_teams(org, visit):
    assert visit(org.lead).post("/teams/", {"name": "speech"}).status_code == 403
    assert visit(org.admin).post("/teams/", {"name": "speech"}).url == "/teams/speech/"


def test_only_a_team_without_history_can_be_deleted(org, visit):
    make_job(org.engineer, org.ranking)
    for name in ("search", "vision"):
        visit(org.admin).post(f"/teams/{name}/delete/")
    assert list(Team.objects.all()) == [org.search]


def test_a_refused_deletion_names_what_is_in_the_way(org, visit):
    def delete(name):
        return visit(org.admin).post(f"/teams/{name}/delete/", follow=True).text

    make_job(org.engineer, org.ranking)
    assert "search has jobs, so it stays." in delete("search")
    webhook = make_webhook("https://hooks.example.com/gpu", team=org.vision)
    budget = Budget.objects.create(team=org.vision, usd=5)
    tell(team=org.vision)
    assert "vision still has budgets and webhooks or Slack channels." in delete("vision")
    webhook.delete()
    budget.delete()
    assert "Deleted the team vision." in delete("vision")
