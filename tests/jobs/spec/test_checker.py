import pytest

from gpuplatform.formats import yamlfiles
from jobs.spec.form import Change, apply_change, form_values
from jobs.spec.parse import parse_spec
from tests.support.specs import accepted, refused, text_with


def test_the_form_quotes_a_value_that_ends_in_a_special_space():
    edited = apply_change(text_with(), Change(["envs", "A"], "x\xa0"))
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
