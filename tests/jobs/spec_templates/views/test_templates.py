import pytest

from gpuplatform.accounts.models import CostOwner, Membership
from jobs.spec_templates import changes
from jobs.spec_templates.models import Template
from tests.support.browser import sign_in
from tests.support.fake_backend import spec_text
from tests.support.organisation import PASSWORD, make_organisation
from tests.support.submit_page import spec_text as editor_text
from tests.support.submit_page import type_spec

NEW = "/jobs/new/templates/new/"
SPEC = spec_text(more="envs: {MODEL: llama}\nsecrets: {HF_TOKEN: hunter2}\n")


def test_a_draft_is_shown_without_its_secrets_and_not_yet_saved(client, org):
    Membership.objects.create(user=org.engineer, team=org.vision)
    client.force_login(org.engineer)
    page = client.post(NEW, {"draft": SPEC})
    assert page.context["form"].initial["team"] == org.search.pk
    assert "Left out the value of HF_TOKEN" in page.text
    assert "hunter2" not in page.text
    assert not Template.objects.exists()


def test_a_refused_spec_comes_back_with_its_line(client, org):
    client.force_login(org.engineer)
    page = client.post(NEW, {"name": "a", "team": org.search.pk, "spec": SPEC + "num_nodes: 0"})
    assert "Line 8: num_nodes must be" in page.text
    assert "MODEL: llama" in page.text


@pytest.mark.parametrize(("written", "billed"), [("", "search/ranking"), ("search/old", "search/old")])
def test_only_a_missing_cost_owner_is_filled_in_and_from_its_own_team(client, org, written, billed):
    Membership.objects.create(user=org.teammate, team=org.vision)
    CostOwner.objects.create(name="search/old", team=org.search, is_active=False)
    changes.save(template := Template(), org.lead, team=org.search, name="a", spec=spec_text(owner=written))
    client.force_login(org.teammate)
    values = client.get("/jobs/new/", {"template": template.pk}).context["state"]["values"]
    assert values["labels.showback_cost_owner_ref"] == billed


@pytest.mark.browser
def test_one_engineer_saves_it_and_another_starts_from_it_in_one_click(page, live_server, transactional_db):
    make_organisation()
    sign_in(page, live_server.url, "eng1", PASSWORD)
    page.goto(f"{live_server.url}/jobs/new/")
    type_spec(page, SPEC)
    page.get_by_label("Name", exact=True).fill("ranker")
    page.get_by_role("button", name="Save as template").click()
    page.get_by_role("button", name="Save", exact=True).click()
    page.get_by_text("Saved ranker for team search.").wait_for()
    sign_in(page, live_server.url, "eng2", PASSWORD)
    page.goto(f"{live_server.url}/jobs/new/")
    page.get_by_role("link", name="ranker").click()
    page.get_by_text("From the template").wait_for()
    assert editor_text(page) == SPEC.replace("hunter2", "null").replace("train", "ranker")
    page.goto("about:blank")
