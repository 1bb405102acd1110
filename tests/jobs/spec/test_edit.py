import pytest
import yaml
from hypothesis import example, given, settings
from hypothesis import strategies as st

from gpuplatform.core.problems import Refusal
from gpuplatform.formats import yamlfiles
from jobs.spec.edit import find, remove_field, set_field
from jobs.spec.form import FIELDS, Change, apply_change, form_values

TEXT = """\
# first
name: train   # second
resources:
    # third
    accelerators:  # fourth
      - H100:8  # fifth
      - A100:8
    unknown: {a: 1}

labels: {team: x}
run: |  # sixth
  echo one

# seventh
"""


@pytest.mark.parametrize(
    ("text", "field", "value", "edited"),
    [
        ("name: a   # why\nrun: b\n", "name", "new", "name: new   # why\nrun: b\n"),
        ("# top\nrun: b", "name", "a", "# top\nname: a\nrun: b"),
        ("name: a\nrun: b\n", "resources.cpus", "4", "name: a\nresources:\n  cpus: 4\nrun: b\n"),
        ("resources:  # why\nrun: b\n", "resources.cpus", "4", "resources:  # why\n  cpus: 4\nrun: b\n"),
        ("resources: {}\n", "resources.use_spot", "true", "resources: {use_spot: true}\n"),
        (
            "resources: {cpus: 4}\n",
            "resources.labels.a",
            "b, c",
            'resources: {cpus: 4, labels: {a: "b, c"}}\n',
        ),
        ("envs:\n    A: 1\n", "envs.B", "no", 'envs:\n    A: 1\n    B: "no"\n'),
        ("run: a # why\nname: b\n", "run", "one\n  two", "run: | # why\n  one\n    two\nname: b\n"),
        ("run: |\n  one\n  two\n\nname: b\n", "run", "a # b", 'run: "a # b"\n\nname: b\n'),
        ("", "resources.accelerators", "{A:1, B:1}", "resources:\n  accelerators: {A:1, B:1}\n"),
        ("a: &x 1\nname: *x\n", "name", "b", "a: &x 1\nname: b\n"),
    ],
)
def test_a_change_touches_only_its_field(text, field, value, edited):
    assert set_field(text, field.split("."), value) == edited


@pytest.mark.parametrize(
    ("text", "field", "edited"),
    [
        ("a: 1\nb:\n  c: 2\n  d: 3\ne: 4\n", "b.c", "a: 1\nb:\n  d: 3\ne: 4\n"),
        ("b:\n  c: 2 # why\ne: 4\n", "b.c", "b:\n  # why\ne: 4\n"),
        ("b: {c: 2, d: 3}\n", "b.c", "b: {d: 3}\n"),
        ("a: 1\n", "a", ""),
        ("a: 1\n", "b.c", "a: 1\n"),
    ],
)
def test_removing_a_field_keeps_its_comments(text, field, edited):
    assert remove_field(text, field.split(".")) == edited


@pytest.mark.parametrize("text", ["resources: H100", "resources: &r {cpus: 1}\nother: *r", "- a list"])
def test_a_change_that_would_alter_something_else_is_refused(text):
    with pytest.raises(Refusal, match="Change it in the YAML"):
        set_field(text, ["resources", "cpus"], "4")


def test_the_form_reads_and_writes_a_field_where_the_spec_has_it():
    text = "resources:\n  gpus: [A, B]\n  infra: aws\n  labels: {dev: yes}\n"
    values = form_values(yamlfiles.load(text).root)
    assert (values["resources.accelerators"], values["cloud"], values["labels.dev"]) == (
        "[A, B]",
        "aws",
        "true",
    )
    assert apply_change(text, Change(["cloud"], "gcp")) == text.replace("aws", "gcp")


VALUES = st.none() | st.text("a1 :#'\"\\\n\t-|>*&,é", min_size=1, max_size=8).filter(str.strip)


@settings(max_examples=200)
@given(st.lists(st.tuples(st.sampled_from([*FIELDS, "envs.A"]), VALUES), max_size=4))
@example([("name", "1\n\t"), ("name", "1")])
@example([("name", "1\n\t"), ("name", None)])
def test_any_run_of_changes_loses_no_comment_and_no_key(changes):
    text = TEXT
    for field, value in changes:
        text = apply_change(text, Change(field.split("."), value))
        node = find(yamlfiles.load(text).root, field.split("."))
        assert node is None if value is None else node.text.rstrip("\n") == value.rstrip("\n")
    for comment in ("first", "second", "third", "fourth", "fifth", "sixth", "seventh"):
        assert f"# {comment}" in text
    data = yaml.load(text, yaml.CBaseLoader)
    assert (data["resources"]["unknown"], data["labels"]["team"]) == ({"a": "1"}, "x")
