import pytest

from gpuplatform.accounts.models import AuditEvent, CostOwner, Team, User
from jobs.models import Job
from jobs.states import State
from tests.support.organisation import PASSWORD, make_job


def urls(org):
    return {
        Team: "/teams/search/rename/",
        CostOwner: f"/teams/search/cost-owners/{org.ranking.pk}/rename/",
        User: f"/users/{org.engineer.pk}/rename/",
    }


def names():
    return {str(row) for model in (Team, CostOwner, User) for row in model.objects.all()}


def test_a_renamed_user_keeps_their_session_and_signs_in_by_the_new_name(org, visit, client):
    session = visit(org.engineer)
    visit(org.admin).post(urls(org)[User], {"name": "eng9"})
    assert session.get("/teams/search/").status_code == 200
    assert client.post("/accounts/login/", {"login": "eng9", "password": PASSWORD}).status_code == 302
    event = AuditEvent.objects.get(action="user.rename")
    assert (event.actor, event.target, event.detail) == (org.admin, "eng9", {"was": "eng1"})


def test_a_team_is_renamed_once_its_jobs_have_ended_and_keeps_them(org, visit):
    admin, job = visit(org.admin), make_job(org.engineer, org.ranking)
    assert "have not ended" in admin.post(urls(org)[Team], {"name": "Search"}).text
    Job.objects.update(state=State.SUCCEEDED)
    assert admin.post(urls(org)[Team], {"name": "Search"}).url == "/teams/Search/"
    assert visit(org.teammate).get("/jobs/?team=Search").context["jobs"] == [job]


@pytest.mark.parametrize("model", [User, CostOwner])
def test_a_name_that_jobs_carry_stays(org, visit, model):
    admin, before = visit(org.admin), names()
    make_job(org.engineer, org.ranking, State.SUCCEEDED)
    assert "so it stays" in admin.post(urls(org)[model], {"name": "other"}).text
    assert names() == before
    Job.objects.all().delete()
    admin.post(urls(org)[model], {"name": "other"})
    assert names() - before == {"other"}


@pytest.mark.parametrize(
    ("model", "name", "said"),
    [
        (Team, "VISION", "already a team vision"),
        (Team, "a/b", "part of its address"),
        (Team, "x" * 101, "at most 100"),
        (CostOwner, "vision/detection", "already a cost owner"),
        (User, "ENG2", "already a user eng2"),
        (User, "a b", "valid username"),
    ],
)
def test_a_new_name_follows_the_rules_of_a_first_one(org, visit, model, name, said):
    before = names()
    assert said in visit(org.admin).post(urls(org)[model], {"name": name}).text
    assert names() == before
