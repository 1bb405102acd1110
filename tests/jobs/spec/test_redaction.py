import pytest

from jobs.spec.parse import parse_spec
from jobs.spec.redaction import UNREADABLE, redact
from jobs.spec.translate import to_task
from tests.support.specs import accepted, text_with


def test_every_variable_goes_to_skypilot_as_a_secret():
    task = to_task(accepted("envs: {A: 3.10}\nsecrets: {B: b}"), "x", None)
    assert (task["secrets"], "envs" in task) == ({"A": "3.10", "B": "b"}, False)


def test_the_submitter_sees_harmless_values_and_others_see_none():
    text = text_with(
        "envs:\n  MODEL: llama\n  API_KEY: 'k-123456'\nsecrets: {S: s}\nsetup: login k-123456 # why"
    )
    hidden = "  API_KEY: <hidden>\nsecrets: {S: <hidden>}\nsetup: login <hidden> # why"
    assert redact(text, for_submitter=True) == text_with(f"envs:\n  MODEL: llama\n{hidden}")
    assert redact(text, for_submitter=False) == text_with(f"envs:\n  MODEL: <hidden>\n{hidden}")


@pytest.mark.parametrize(
    "more",
    [
        "envs:\n  A: |\n    first\n    hunter2\n  B: b",
        'envs:\n  A: "first\n    hunter2"',
        "setup: &x hunter2\nenvs: {A: *x}",
        "labels: &x {a: hunter2}\nenvs: *x",
        "labels: &x {a: hunter2}\nenvs: {<<: *x, a: other}",
        "<<: {envs: {A: hunter2}}\nenvs: {A: other}",
        "'envs': {A: !!str hunter2}",
        "envs:\n  # A: hunter2\n  A: new # was hunter2\n  # A: hunter2\nsetup: x",
        "envs:\n  # A: hunter2\nsetup: x",
        "setup: git clone https://eng1:hunter2@git.example.com/a",
    ],
)
def test_no_way_of_writing_a_value_shows_it_to_others(more):
    assert parse_spec(text_with(more)).spec
    shown = redact(text_with(more).replace("\n", "\r\n"), for_submitter=False)
    assert "hunter2" not in shown
    assert "run: echo hi" in shown
    assert {problem.code for problem in parse_spec(shown).problems} <= {"empty_value"}


@pytest.mark.parametrize("text", ["envs: {A: 'hunter2", "name: a\n---\nenvs: {A: hunter2}", "hunter2"])
def test_what_cannot_be_read_is_not_shown(text):
    assert redact(text, for_submitter=True) == UNREADABLE
