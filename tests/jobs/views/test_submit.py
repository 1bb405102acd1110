import json
import re
from unittest.mock import patch

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from gpuplatform.accounts.models import CostOwner, Organisation
from gpuplatform.core.money import dollars
from jobs.models import Job
from jobs.moving.models import PlacementRule
from jobs.secrets.changes import add as add_secret
from jobs.submit import submit
from tests.support.catalog import offers_of, ruled, set_up_sites
from tests.support.fake_backend import spec_text

NEW = "/jobs/new/"


@pytest.fixture
def engineer(client, org):
    client.force_login(org.engineer)
    return client


def review(client, text, *changes, **more):
    response = client.post(f"{NEW}review/", {"spec": text, "changes": json.dumps(changes), **more})
    assert response.status_code == 200
    return response.json()


def send(client, text, url=NEW, **more):
    return client.post(url, {"spec": text, "key": "k", **more}, headers={"Accept": "application/json"})


@pytest.mark.parametrize(("query", "is_dev"), [("", False), ("?dev=1", True)])
def test_the_page_opens_on_an_example_that_is_admitted(engineer, query, is_dev):
    state = engineer.get(NEW + query).context["state"]
    assert state["problems"] == []
    assert "$3.00" in state["summary"]
    assert engineer.post(NEW, {"spec": state["text"]}).status_code == 302
    job = Job.objects.get()
    assert (job.cost_owner.name, job.is_dev) == ("search/ranking", is_dev)


def test_someone_without_a_team_learns_what_to_do(client, org):
    client.force_login(org.finance)
    assert "an admin to add <strong>fin1</strong>" in client.get(NEW).text


def test_the_price_its_alternatives_and_what_spot_saves_are_shown(engineer, org):
    set_up_sites(providers="[aws, gcp]")
    assert engineer.get(NEW).context["state"]["problems"] == []
    resources = "{accelerators: 'H100:8'}"
    offers = offers_of(ruled(org.engineer, resources))
    state = review(engineer, spec_text(resources=resources))
    saving = offers[0].on_demand_usd_per_hour - offers[0].usd_per_hour
    assert f"{dollars(offers[0].usd_per_hour)} <span>an hour" in state["summary"]
    assert f"Spot saves {dollars(saving)} an hour" in state["summary"]
    assert len(offers) > 1
    assert re.findall('<td class="num">(.*)</td>', state["review"]) == [
        dollars(o.usd_per_hour) for o in offers
    ]


def test_a_missing_cost_owner_comes_with_the_other_problems(engineer):
    state = review(engineer, "resources: {}\nrun: python fine_tune.py\n")
    assert [problem["code"] for problem in state["problems"]] == ["required", "cost_owner_missing"]
    assert "Name it fine-tune" in state["review"]
    assert "Bill search/ranking" in state["review"]


def test_an_opened_file_is_read_as_it_was_saved(engineer):
    text = spec_text("echo café")
    saved = SimpleUploadedFile("job.yaml", text.replace("\n", "\r\n").encode("utf-16"))
    assert review(engineer, "old", spec_file=saved)["text"] == text


def test_a_change_to_text_that_cannot_be_read_leaves_it_alone(engineer):
    state = review(engineer, "name: 'open", {"path": ["name"], "value": "x"})
    assert (state["text"], state["values"]) == ("name: 'open", None)
    assert state["notice"].startswith("Not changed.")


@pytest.mark.parametrize(
    "junk", ["{", "7", "[[]]", '[{"path": []}]', '["\\u0000"]', '["\\ud800"]', "[" * 9999], ids=len
)
def test_a_garbled_request_is_told_to_reload(engineer, junk):
    assert "Reload" in engineer.post(f"{NEW}review/", {"spec": spec_text(), "changes": junk}).json()["notice"]
    assert send(engineer, spec_text(), paths=junk).status_code == 400


def test_users_text_stays_text(engineer):
    assert "<img" not in review(engineer, spec_text(more="<img src=x>: 1\n"))["review"]


def test_the_same_post_twice_makes_one_job_and_a_changed_one_another(engineer):
    first, again, changed = (send(engineer, spec_text(run)).json() for run in ("a", "a", "b"))
    assert first == again != changed
    assert Job.objects.count() == 2


def test_a_refusal_without_scripts_gives_the_text_back(engineer):
    response = engineer.post(NEW, {"spec": spec_text("echo precious", owner="vision/detection")})
    assert response.status_code == 400
    assert "echo precious\n</textarea>" in response.text
    assert "not a cost owner of your teams" in response.text
    assert not Job.objects.exists()


def test_as_many_files_as_the_limit_allows_arrive_with_their_folders(engineer):
    paths = [f"src/{number}.py" for number in range(1000)]
    files = [SimpleUploadedFile("file", path.encode()) for path in paths]
    assert (
        send(engineer, spec_text(more="workdir: src\n"), files=files, paths=json.dumps(paths)).status_code
        == 201
    )
    assert bytes(Job.objects.get().uploads.get(path="src/999.py").content) == b"src/999.py"


@pytest.fixture
def earlier(org):
    return submit(
        spec_text(more="workdir: .\nenvs: {MODEL: llama}\nsecrets: {T: hunter2}\n"), org.engineer, {"a": b"1"}
    )


def test_its_submitter_edits_an_earlier_job_with_its_secrets_and_files(engineer, earlier):
    url = f"{NEW}?from={earlier.pk}"
    state = engineer.get(url).context["state"]
    assert (state["text"], state["problems"]) == (earlier.spec_text, [])
    send(engineer, state["text"], url, kept='["a"]')
    assert bytes(Job.objects.exclude(pk=earlier.pk).get().uploads.get(path="a").content) == b"1"


def test_a_teammate_gets_neither_its_values_nor_its_files(client, org, earlier):
    client.force_login(org.teammate)
    url = f"{NEW}?from={earlier.pk}"
    page = client.get(url)
    assert "hunter2" not in page.text
    assert "llama" not in page.text
    codes = [problem["code"] for problem in page.context["state"]["problems"]]
    assert codes == ["missing_upload", "empty_value", "empty_value"]
    assert send(client, spec_text(more="workdir: .\n"), url, kept='["a"]').status_code == 400


def test_others_cannot_open_it(client, org, earlier):
    for user, job_id, status in [
        (org.other_engineer, earlier.pk, 404),
        (org.finance, earlier.pk, 403),
        (org.engineer, "9" * 30, 404),
        (org.engineer, "x", 404),
    ]:
        client.force_login(user)
        assert client.get(f"{NEW}?from={job_id}").status_code == status


def test_the_page_says_what_will_be_masked(engineer):
    more = "envs: {HF_TOKEN: abcdef123456, SORT_KEY: loss, MODEL: llama}\nsecrets: {PIN: '1234'}\n"
    shown = review(engineer, spec_text(more=more))["review"]
    assert "PIN, HF_TOKEN: shown as" in shown
    assert ">SORT_KEY: too short or plain" in shown
    assert "MODEL" not in shown


def test_with_several_cost_owners_the_user_chooses_once(engineer, org):
    CostOwner.objects.create(name="search/ads", team=org.search)
    state = engineer.get(NEW).context["state"]
    assert state["problems"] == []
    assert "Choose a cost owner" in state["summary"]
    assert "error" not in state["summary"] + state["review"]
    refused = send(engineer, state["text"]).json()
    assert [problem["code"] for problem in refused["problems"]] == ["cost_owner_missing"]
    assert "Bill search/ranking" in state["review"]
    submit(spec_text(), org.engineer)
    values = engineer.get(NEW).context["state"]["values"]
    assert values["labels.showback_cost_owner_ref"] == "search/ranking"


@pytest.mark.parametrize(("minutes", "use"), [(15, "After a wait"), (0, "If you pin it")])
def test_an_offer_that_is_no_fallback_says_whether_the_job_would_move_there(engineer, minutes, use):
    set_up_sites(providers="[aws, kube]")
    PlacementRule.objects.create(id=1, move_on_minutes=minutes)
    text = spec_text(resources="{accelerators: 'H100:8'}")
    with patch("jobs.views.review.usable_options", lambda plan: plan.options[:1]):
        assert set(re.findall("After a wait|If you pin it", review(engineer, text)["review"])) == {use}


@pytest.mark.parametrize(
    ("is_sample", "site", "warns"), [(True, "aws", True), (True, "local", False), (False, "aws", False)]
)
def test_the_sample_says_that_nothing_starts_at_its_made_up_sites(engineer, is_sample, site, warns):
    set_up_sites(providers=f"[{site}]")
    organisation = Organisation.current()
    organisation.is_sample = is_sample
    organisation.save()
    state = review(engineer, spec_text(resources="{accelerators: 'H100:8'}"))
    assert ("is a sample site" in state["review"], "Sample site" in state["summary"]) == (warns, warns)


def test_the_form_offers_the_stored_secrets_that_ones_jobs_can_take(engineer, org):
    add_secret("OWN", "value", None, org.engineer)
    add_secret("TEAMMATES", "value", None, org.teammate)
    add_secret("SEARCH", "value", org.search, org.admin)
    add_secret("VISION", "value", org.vision, org.admin)
    choices = re.search('id="secrets-choices">(.*?)</datalist>', engineer.get(NEW).text, re.DOTALL)[1]
    assert re.findall('value="(.*?)"', choices) == ["OWN", "SEARCH"]
