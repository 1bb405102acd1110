import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gpuplatform.core.problems import Refusal
from gpuplatform.formats import yamlfiles
from gpuplatform.formats.yamlnodes import plain
from jobs.spec_templates.changes import checked
from tests.support.specs import text_with

KEY = "hf_" + "a1B2" * 8


def read(more):
    return plain(yamlfiles.load(checked(text_with(more)).text).root)


def test_ordinary_values_and_comments_stay_and_secrets_keep_their_names():
    more = f"envs:\n  LR: 3.10  # tuned\n  SORT_KEY: loss\n  PASS_K: 5\n  HF: {KEY}\nsecrets:\n  PIN: '12'\n"
    stripped = checked(text_with(more))
    assert stripped.text == text_with(more.replace(KEY, "null").replace("'12'", "null"))
    assert (stripped.names, stripped.has_gaps) == (["HF", "PIN"], False)
    assert checked(stripped.text).text == stripped.text


@pytest.mark.parametrize(
    "more",
    [
        "secrets: {A: hunter2}",
        "secrets:\n  A: |\n    hunter2\n    more\nsetup: x",
        "secrets: {A: &a hunter2}\nenvs: {B: *a}",
        "secrets: {A: hunter2}\nsetup: login hunter2",
        "secrets:\n  A: new-one\n  # hunter2",
        "envs:\n  DB_PASSWORD: hunter2",
        "envs: {DB_PASSWORD: hunter2}\nsetup: login -phunter2",
        "envs:\n  API_TOKEN: abcdef12345  # was hunter2",
        "envs:\n  A: b\n  # API_TOKEN: hunter2",
        "envs: {DB: 'postgres://me:hunter2@db/x'}",
        "setup: git clone https://me:hunter2@example.com/x",
        f"setup: login {KEY}hunter2",
    ],
)
def test_a_secret_is_gone_wherever_it_stood(more):
    stripped = checked(text_with(more))
    assert "hunter2" not in stripped.text
    assert stripped.has_gaps == more.splitlines()[-1].startswith(("setup: login", "setup: git"))
    assert read(more)["name"] == "train"


def test_a_matrix_stays_without_its_secrets():
    assert read(f"matrix: {{LR: [1, 2], K: [{KEY}]}}")["matrix"] == {"LR": ["1", "2"], "K": ["<hidden>"]}


def test_a_value_that_a_copy_hid_takes_a_stored_secret():
    assert read("secrets: {A: <hidden>}")["secrets"] == {"A": None}


@pytest.mark.parametrize("text", ["", "- a", "secrets: {A: 'open", text_with("secrets: {A: b, A: c}")])
def test_text_that_is_not_wholly_understood_is_refused_with_a_reason(text):
    with pytest.raises(Refusal, match=r"\w"):
        checked(text)


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.text("qzQZ019 #:'{},", min_size=1, max_size=20), st.booleans())
def test_any_secret_goes_and_its_neighbour_stays(value, is_flow):
    quoted = "'{}'".format(value.replace("'", "''"))
    block = f"secrets: {{A: {quoted}}}" if is_flow else f"secrets:\n  A: {quoted}"
    spec = read(f"{block}\nenvs: {{B: kept}}")
    assert (spec["secrets"], spec["envs"]) == ({"A": None}, {"B": "kept"})
