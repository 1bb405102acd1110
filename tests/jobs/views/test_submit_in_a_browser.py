import re

import pytest
import yaml
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from jobs.models import Job
from tests.support import fake_backend
from tests.support.browser import sign_in
from tests.support.organisation import PASSWORD, make_organisation
from tests.support.submit_page import settle, spec_text, type_spec

pytestmark = pytest.mark.browser
JOB_PAGE = re.compile(r"/jobs/\d+/$")


@pytest.fixture
def form(page, live_server, transactional_db):
    page.org = make_organisation()
    sign_in(page, live_server.url, "eng1", PASSWORD)
    page.goto(f"{live_server.url}/jobs/new/")
    expect(page.get_by_label("Name", exact=True)).to_have_value("hello-gpu")
    yield page
    page.goto("about:blank")


def submit(page):
    page.get_by_role("button", name="Submit").click()


def test_form_and_yaml_are_two_views_of_one_text(form):
    type_spec(form, "# mine\nname: a  # why\nresources:\n  gpus: H100:2\n  disk_size: 99\nrun: echo\n")
    expect(form.get_by_label("GPUs per node")).to_have_value("H100:2")

    form.get_by_label("Name", exact=True).press("End")
    form.keyboard.type("-long-name", delay=60)
    form.get_by_label("Cost owner").select_option("search/ranking")
    form.get_by_label("GPUs per node").fill("H100:4")
    form.get_by_label("Run", exact=True).fill("echo one\necho two")
    form.get_by_label("New entry in environment").fill("PYTHON=3.10")
    form.keyboard.press("Enter")

    assert spec_text(form) == (
        "# mine\nname: a-long-name  # why\nlabels:\n  showback_cost_owner_ref: search/ranking\n"
        'resources:\n  gpus: H100:4\n  disk_size: 99\nenvs:\n  PYTHON: "3.10"\n'
        "run: |\n  echo one\n  echo two\n"
    )
    expect(form.locator("#summary")).to_contain_text("$12.00 an hour")
    expect(form.locator("#decisions")).to_contain_text("Billed to search/ranking")
    assert not Job.objects.exists()


def test_a_pasted_file_shows_its_errors_on_their_lines_and_is_fixed_by_clicks(form):
    type_spec(form, "resources:\n  acelerators: H100\nrun: python train.py\n")
    expect(form.locator(".ace_gutter-cell.ace_error")).to_have_text([re.compile("^1"), re.compile("^2")])
    assert Axe().run(form).generate_snapshot() == ""
    for fix in ("Name it train", "Rename to accelerators", "Bill search/ranking"):
        form.get_by_role("button", name=fix).click()
        settle(form)
    expect(form.locator("#summary")).to_contain_text("Ready")
    expect(form.locator(".ace_error")).to_have_count(0)


def test_a_fence_tabs_and_special_spaces_are_fixed_by_a_click_each(form):
    clean = fake_backend.spec_text("cat >Makefile <<END\nall:\n\tcc x.c\nEND", resources="\n  cpus: 2")
    clean += "envs:\n  NOTE: '10\xa0000'\n"
    pasted = clean.replace("\n  cpus: 2", "\n\tcpus: 2").replace("  NOTE: ", "\xa0\xa0NOTE:\xa0")
    type_spec(form, f"```yaml\n{pasted}```\n")
    form.get_by_role("button", name="Remove the fence").click()
    expect(form.locator("#problems")).to_contain_text(re.compile("Line 4.*a tab", re.DOTALL))
    form.get_by_role("button", name="Use plain spaces").click()
    assert spec_text(form) == clean
    expect(form.locator("#summary")).to_contain_text("Ready")

    form.click("#editor .ace_content")
    form.keyboard.press("Control+Z")
    assert "\tcpus" in spec_text(form)


def test_the_editor_completes_keys_and_this_organisations_values(form):
    type_spec(form, "labels:\n  ")
    for typed, offered in [("show", "showback_cost_owner_ref"), ("se", "search/ranking")]:
        form.keyboard.type(typed)
        expect(form.locator(".ace_autocomplete")).to_be_visible()
        expect(form.locator(".ace_autocomplete .ace_line")).to_have_text([offered])
        # Ace filters on a timer, and until then Enter would replace only the earlier keystrokes.
        expect(form.locator(".ace_autocomplete .ace_completion-highlight")).to_have_text([typed])
        form.keyboard.press("Enter")
    assert spec_text(form) == "labels:\n  showback_cost_owner_ref: search/ranking"


def test_a_double_click_makes_one_job_of_the_last_keystroke(form):
    form.get_by_label("Name", exact=True).fill("just-typed")
    form.get_by_role("button", name="Submit").dblclick()
    form.wait_for_url(JOB_PAGE)
    assert Job.objects.get().name == "just-typed"
    form.go_back()
    expect(form.locator("#restored")).to_be_hidden()


def test_signing_out_drops_the_draft_of_every_tab(form):
    no_draft = "() => !Object.keys(sessionStorage).some((name) => name.startsWith('spec-draft:'))"
    type_spec(form, "secrets: {TOKEN: hunter2}")
    other = form.context.new_page()
    other.goto(form.url)
    other.get_by_label("Name", exact=True).fill("unsent")
    expect(other.locator("#editor")).to_contain_text("unsent")
    assert not any(tab.evaluate(no_draft) for tab in (form, other))
    form.get_by_role("button", name="Sign out").click()
    form.wait_for_url("**/accounts/login/**")
    assert form.evaluate(no_draft)
    other.wait_for_function(no_draft)
    other.close()


def test_a_reload_and_a_lost_reply_lose_no_text_and_make_one_job(form):
    text = fake_backend.spec_text("echo precious")
    type_spec(form, text)
    form.reload()
    expect(form.locator("#restored")).to_be_visible()
    assert spec_text(form) == text

    form.route("**/jobs/new/", lambda route: (route.fetch(), route.abort()), times=1)
    submit(form)
    expect(form.locator("#notice")).to_contain_text("not answering")
    form.errors.clear()
    submit(form)
    form.wait_for_url(JOB_PAGE)
    assert Job.objects.get().spec_text == text


@pytest.mark.slow
def test_the_example_really_runs_and_a_path_of_the_server_gives_the_attached_file(
    page, local_stack, tmp_path
):
    servers = tmp_path / "key.txt"
    servers.write_text("the server's")
    sign_in(page, local_stack.url, "admin", local_stack.password)
    page.goto(f"{local_stack.url}/jobs/new/")
    example = spec_text(page)
    type_spec(page, f"{example}setup: cat ~/key.txt\nfile_mounts:\n  ~/key.txt: {servers}\n")
    expect(page.locator("#problems")).to_contain_text("none is attached")
    page.set_input_files("#add-files", {"name": "key.txt", "mimeType": "text/plain", "buffer": b"my own\n"})
    submit(page)
    expect(page.locator("#log")).to_contain_text(re.compile("my own.*step 5 of 5", re.DOTALL))
    expect(page.locator("#job-state")).to_have_text("Succeeded")


def test_attached_files_and_folders_survive_a_refusal(form, tmp_path):
    for path in ("project/train.py", "project/lib/util.py", "project/.git/config", "data.csv"):
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / path).write_text(path)
    type_spec(form, fake_backend.spec_text(more="file_mounts:\n  ~/data.csv: ~/Downloads/data.csv\n"))
    expect(form.locator("#problems")).to_contain_text("none is attached")
    form.set_input_files("#add-workdir", tmp_path / "project")
    expect(form.get_by_label("Working folder")).to_have_value(".")

    submit(form)
    expect(form.locator("#notice")).to_contain_text("Not submitted")
    form.errors.clear()
    form.set_input_files("#add-files", tmp_path / "data.csv")
    submit(form)
    form.wait_for_url(JOB_PAGE)
    assert {upload.path: bytes(upload.content) for upload in Job.objects.get().uploads.all()} == {
        "train.py": b"project/train.py",
        "lib/util.py": b"project/lib/util.py",
        "data.csv": b"data.csv",
    }


def test_a_variable_that_was_typed_but_not_added_is_submitted_too(form):
    form.get_by_label("New entry in environment").fill("SEED=7")
    form.get_by_label("New entry in secrets").fill("HF_TOKEN=abcdef123456")
    submit(form)
    form.wait_for_url(JOB_PAGE)
    spec = yaml.safe_load(Job.objects.get().spec_text)
    assert (str(spec["envs"]["SEED"]), spec["secrets"]) == ("7", {"HF_TOKEN": "abcdef123456"})


def test_a_structure_is_read_only_and_a_quoted_value_loses_its_quotes(form):
    resources = "{accelerators: T4, any_of: [{accelerators: H100}, {accelerators: H100:2}]}"
    more = "workdir: {url: https://example.com/a.git, ref: main}\n"
    type_spec(form, fake_backend.spec_text(resources=resources, more=more))
    expect(form.get_by_label("GPUs per node")).to_have_value("H100 or H100:2")
    for label in ("GPUs per node", "Working folder"):
        expect(form.get_by_label(label)).not_to_be_editable()
    for typed in ('Q="a b"', "export SORT_KEY='loss'", "HF_TOKEN=abc'def=123456"):
        form.get_by_label("New entry in environment").fill(typed)
        form.keyboard.press("Enter")
        settle(form)
    envs = yaml.safe_load(spec_text(form))["envs"]
    assert envs == {"Q": "a b", "SORT_KEY": "loss", "HF_TOKEN": "abc'def=123456"}
