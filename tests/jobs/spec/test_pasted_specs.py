import pytest

from gpuplatform.formats import yamlfiles
from jobs.spec.form import Change, apply_change, form_values
from jobs.spec.parse import parse_spec
from jobs.spec.secrets import redact
from tests.support.specs import accepted, refused

CLEAN = """\
name: train  # why
resources:
  accelerators: H100:8
secrets:
  TOKEN: very-secret
run: |
  make\tall
  echo done.
"""
PASTED = [
    f"```yaml\n{CLEAN}```\n",
    CLEAN.replace("\n  ", "\n\t"),
    CLEAN.replace("\n  ", "\n\xa0\xa0").replace(": ", ":\xa0").replace("  #", "\xa0 #"),
]


@pytest.mark.parametrize("text", PASTED)
def test_a_pasted_spec_is_read_edited_and_redacted_like_a_clean_one(text):
    spec = parse_spec(text).spec
    assert spec == parse_spec(CLEAN).spec
    assert spec.run == "make\tall\necho done.\n"
    assert spec.line_of("run") == text.count("\n", 0, text.index("run:")) + 1
    for change in (
        Change(["resources", "cpus"], "4"),
        Change(["secrets"]),
        Change(["run"], rename="setup"),
    ):
        assert apply_change(text, change).lstrip("\n") == apply_change(CLEAN, change)
    assert redact(text, for_submitter=False).lstrip("\n") == CLEAN.replace("very-secret", "<hidden>")


def test_the_form_quotes_a_value_that_ends_in_a_special_space():
    edited = apply_change(CLEAN, Change(["envs", "A"], "x\xa0"))
    assert parse_spec(edited).spec.envs == {"A": "x\xa0"}


def full_width(word):
    return "".join(chr(ord(letter) + 0xFEE0) for letter in word)


@pytest.mark.parametrize("typed", ["{}.".format, "\u201c{}\u201d".format, full_width])
def test_a_keyword_or_number_is_read_as_people_type_it_but_free_text_stays(typed):
    def spec(write):
        words = {"accelerators": "H100:8", "memory": "64GB+", "use_spot": "true", "priority_class": "lowest"}
        resources = "".join(f"\n  {key}: {write(word)}" for key, word in words.items())
        return accepted(f"cloud: {write('aws')}\nnum_nodes: {write('2')}", resources)

    assert spec(typed) == spec(str)
    free = accepted(f"setup: {typed('ls')}\nenvs:\n  A: {typed('x')}")
    assert (free.setup, free.envs) == (typed("ls"), {"A": typed("x")})
    root = yamlfiles.load(f"resources:\n  priority_class: {typed('Lowest')}").root
    assert form_values(root)["resources.priority_class"] == "lowest"


@pytest.mark.parametrize("more", ["cloud: 'aws.'", "num_nodes: 10\u00b2"])
def test_a_quoted_keyword_and_a_raised_digit_are_not_reworded(more):
    assert refused(more).code == "invalid"
