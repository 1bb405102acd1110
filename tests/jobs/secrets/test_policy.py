import pytest

from gpuplatform.formats import textfiles
from jobs.secrets import changes
from jobs.secrets.models import Secret
from jobs.spec.parse import parse_spec
from jobs.submit import preview, submit
from tests.support.fake_backend import launched, spec_text, work
from tests.support.needs import shared_data
from tests.support.organisation import api_as

VALUE = "team-value-0123456789"
TAKES = "secrets:\n  TOKEN:\n"


@pytest.fixture
def secret(org):
    return changes.add("TOKEN", VALUE, org.search, org.lead)


def decision(text, user):
    return next(each.message for each in preview(text, user).result.outcomes if each.policy == "secrets")


@pytest.mark.parametrize("more", [TAKES, "envs: {TOKEN: null}", "envs:\n  TOKEN: ~ # Fill in your own\n"])
def test_a_name_with_no_value_reaches_the_backend_as_a_secret(org, backend, secret, more):
    task = backend.of(launched(org.engineer, more=more)).launch.task
    assert task["secrets"]["TOKEN"] == VALUE
    assert VALUE not in str({**task, "secrets": None})


def test_a_written_value_wins_then_ones_own_then_the_teams(org, backend, secret):
    changes.add("TOKEN", "own-value", None, org.engineer)
    cases = [
        (org.engineer, "secrets: {TOKEN: written}", "written"),
        (org.engineer, TAKES, "own-value"),
        (org.teammate, TAKES, VALUE),
    ]
    for user, more, value in cases:
        assert backend.of(launched(user, more=more)).launch.task["secrets"]["TOKEN"] == value
    assert decision(spec_text(more=TAKES), org.engineer) == "TOKEN takes the stored secret of user eng1."
    assert decision(spec_text(more=TAKES), org.teammate) == "TOKEN takes the stored secret of team search."


def test_only_the_team_that_pays_gives_its_secret(org, secret):
    org.engineer.memberships.create(team=org.vision)
    text = spec_text(owner="vision/detection", more="envs:\n  TOKEN:\n  OTHER:\n")
    (problem,) = preview(text, org.engineer).problems
    assert (problem.code, problem.field, problem.line) == ("secret_missing", "envs.TOKEN", 7)
    assert problem.message.startswith("No value for TOKEN, OTHER: neither eng1 nor team vision has")


def test_naming_another_teams_cost_owner_tells_nothing_of_its_secrets(org, secret):
    previewed = preview(spec_text(more=TAKES), org.other_engineer)
    assert [problem.code for problem in previewed.problems] == ["cost_owner_invalid"]
    assert "secrets" not in [outcome.policy for outcome in previewed.result.outcomes]


def test_an_empty_value_stays_empty_with_a_warning(org, backend, secret):
    job = launched(org.engineer, more='envs: {TOKEN: "", OTHER: ""}')
    assert backend.of(job).launch.task["secrets"]["TOKEN"] == ""
    assert job.warnings == ['TOKEN stays empty. Remove its "" to take the stored secret.']


def test_a_preview_is_the_same_whatever_the_value(org, secret):
    more = f"envs: {{GUESS: {VALUE}, TOKEN: null}}\nfile_mounts: {{/{VALUE}: 's3://bucket'}}"
    body = {"spec": spec_text(more=more)}
    right = api_as(org.engineer).post("/api/v1/jobs/preview/", body).json()
    changes.replace(secret, "another-value", org.lead)
    assert api_as(org.engineer).post("/api/v1/jobs/preview/", body).json() == right
    assert right["task"]["secrets"]["TOKEN"] == "<hidden>"


@pytest.mark.parametrize(
    "path",
    [
        "file_mounts: {/data: 's3://$TOKEN'}",
        "file_mounts: {'/${TOKEN}': 's3://bucket'}",
        "file_mounts: {/data: {name: $TOKEN}}",
        "workdir: {url: 'https://example.com/$TOKEN'}",
    ],
)
def test_no_stored_secret_goes_into_a_path(path):
    (problem,) = parse_spec(spec_text(more=TAKES + path)).problems
    assert (problem.code, problem.field) == ("empty_value", "secrets.TOKEN")
    assert "a path uses it" in problem.message


def test_public_files_must_be_given_only_the_values_of_their_paths():
    texts = (textfiles.decode(path.read_bytes()) for path in shared_data("specs").glob("*.y*ml"))
    fields = {problem.field or "" for text in texts for problem in parse_spec(text).problems}
    variables = {field for field in fields if field.startswith(("envs.", "secrets."))}
    assert variables == {"envs.OUTPUT_BUCKET_NAME", "envs.RECORDINGS_PATH"}


def test_a_queued_job_waits_for_a_deleted_secret_and_takes_the_new_one(org, backend, secret):
    job = submit(spec_text(more=TAKES), org.engineer)
    changes.delete(secret, org.lead)
    work(job)
    assert (job.state, job.held_by, backend.launches) == ("queued", "secrets", [])
    assert "No value for TOKEN" in job.detail
    changes.add("TOKEN", "new-value", org.search, org.lead)
    work(job)
    assert backend.of(job).launch.task["secrets"]["TOKEN"] == "new-value"


def test_who_has_left_the_team_gets_its_secret_no_more(org, backend, secret):
    job = submit(spec_text(more=TAKES), org.engineer)
    org.engineer.memberships.all().delete()
    work(job)
    assert (job.state, backend.launches) == ("failed", [])
    assert not Secret.objects.visible_to(org.engineer).exists()


def test_a_value_that_was_discarded_with_its_key_counts_as_missing(org, secret):
    Secret.objects.update(value="")
    assert preview(spec_text(more=TAKES), org.engineer).problems[0].code == "secret_missing"


@pytest.mark.parametrize(
    ("name", "ending"),
    [
        ("hf_token", "Did you mean HF_TOKEN?"),
        ("HF_TOKN", "Did you mean HF_TOKEN?"),
        ("OPENAI_API_KEY", "for none."),
        ("VISION_KE", "for none."),
    ],
)
def test_a_misspelt_name_is_pointed_to_a_secret_that_the_job_could_take(org, name, ending):
    for stored, team in [("HF_TOKEN", org.search), ("WANDB_API_KEY", org.search), ("VISION_KEY", org.vision)]:
        changes.add(stored, VALUE, team, org.admin)
    (problem,) = preview(spec_text(more=f"secrets:\n  {name}:\n"), org.engineer).problems
    assert problem.message.endswith(ending)
