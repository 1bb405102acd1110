import re

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from jobs.policy.task import build_task
from jobs.spec import schema
from jobs.spec.model import Priority
from jobs.spec.parse import MAX_PROBLEMS, parse_spec
from tests.support.needs import ROOT
from tests.support.specs import accepted, placed_as_asked, refused, text_with


def test_all_problems_come_at_once_with_line_field_and_fix():
    problems = parse_spec(
        "name: my job\nresources:\n  memory: lots\n  acelerators: H100\nenvs:\n  A: <hidden>\nname: again\n"
    ).problems
    assert [(problem.line, problem.field, problem.code) for problem in problems] == [
        (1, "name", "invalid"),
        (1, "run", "required"),
        (3, "resources.memory", "invalid"),
        (4, "resources.acelerators", "unknown_key"),
        (6, "envs.A", "empty_value"),
        (7, "name", "duplicate_key"),
    ]
    assert "64GB" in problems[2].message
    assert "Did you mean 'accelerators'?" in problems[3].message


def test_an_env_value_is_the_text_as_written():
    spec = accepted("envs: {PYTHON: 3.10, ASK: no, PIN: 0123, DAY: 2025-01-02, AT: 12:30, NONE: ''}")
    assert list(spec.envs.values()) == ["3.10", "no", "0123", "2025-01-02", "12:30", ""]


@pytest.mark.parametrize(
    ("more", "code", "words"),
    [
        ("service: {replicas: 2}", "not_run", "'service'"),
        ("---\nname: second", "several_documents", "Several documents"),
        ("config: {kubernetes: {}}", "not_allowed", "'config.kubernetes'"),
        ("event_callback: echo", "not_allowed", "'event_callback'"),
        ("_metadata: {}", "not_allowed", "'_metadata'"),
        ("labels: {kueue.x-k8s.io/queue-name: other}", "not_allowed", "the platform sets it"),
        ("labels: {dev: maybe}", "invalid", "true or false"),
        ("accelerators: H100", "unknown_key", "under resources"),
        ("num_nodes: 0", "invalid", "from 1 to 1000"),
        (f"num_nodes: {'9' * 5000}", "invalid", "from 1 to 1000"),
        ("setup: [a, b]", "invalid", "must be one value"),
        ("envs: [A=1]", "invalid", "NAME: value"),
        ("envs: {MY-VAR: 1}", "invalid", "no variable name"),
        ("secrets: {TOKEN: <hidden>}", "empty_value", "Enter one"),
        ("secrets: {SKYPILOT_DOCKER_PASSWORD: x}", "required", "SKYPILOT_DOCKER_SERVER"),
    ],
    ids=lambda value: value[:30],
)
def test_what_is_not_taken_is_refused_by_name(more, code, words):
    problem = refused(more)
    assert (problem.code, problem.line) == (code, 4)
    assert words in problem.message


def test_labels_may_stand_in_either_place_but_not_disagree():
    spec = accepted("labels: {a: '1'}", "{labels: {showback_cost_owner_ref: x/y}, priority_class: lowest}")
    assert spec.labels == {"a": "1", "showback_cost_owner_ref": "x/y"}
    assert spec.line_of("labels.showback_cost_owner_ref") == 3
    assert spec.priority is Priority.LOWEST
    assert refused("labels: {a: '1'}", "{labels: {a: '2'}}").code == "conflict"


def test_only_a_dev_environment_needs_nothing_to_run():
    assert parse_spec("name: box\nresources: {}\nlabels: {dev: yes}").spec.is_dev
    assert [problem.field for problem in parse_spec("name: box\nresources: {}\nrun: ' '").problems] == ["run"]


@pytest.mark.parametrize("text", ["", "# only a comment", "just words", "- a list"])
def test_what_is_no_spec_says_what_one_is(text):
    [problem] = parse_spec(text).problems
    assert "name, resources and run" in problem.message


def test_a_flood_of_problems_is_cut_short():
    problems = parse_spec(text_with("".join(f"key{number}: 1\n" for number in range(5000)))).problems
    assert len(problems) == MAX_PROBLEMS + 1
    assert "4900 more" in problems[-1].message


def test_the_examples_and_the_manual_hold_valid_specs():
    files = [path for path in (ROOT / "examples").glob("*.yaml") if "\nresources:" in path.read_text()]
    manual = (ROOT / "docs/spec.md").read_text()
    texts = [*(path.read_text() for path in files), *re.findall("```yaml\n(.*?)```", manual, re.DOTALL)]
    assert len(texts) >= 5
    assert [parse_spec(text).problems for text in texts] == [[]] * len(texts)
    assert [key for key in (*schema.SPEC, *schema.RESOURCES, *schema.MOUNT) if f"`{key}`" not in manual] == []


WORDS = [
    "",
    "0",
    "1",
    "-1",
    "1e999",
    "NaN",
    "٣",
    "true",
    "H100:1",
    "aws",
    "$A",
    "s3://b",
    "..",
    "a\nb",
    "*/*",
]
ANYTHING = st.recursive(
    st.none() | st.sampled_from(WORDS),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(WORDS), inner, max_size=2),
    max_leaves=3,
)


def shaped_like(keys):
    def entry(name):
        value = ANYTHING | shaped_like(keys[name].keys) if keys[name].keys else ANYTHING
        return st.tuples(st.just("/data" if name == "*" else name), value)

    return st.lists(st.one_of([entry(name) for name in keys]), min_size=1, max_size=2).map(dict)


@settings(max_examples=300)
@given(shaped_like(schema.SPEC), shaped_like(schema.RESOURCES) | st.just({}))
def test_any_value_anywhere_gives_a_task_or_problems_with_lines(top, resources):
    parsed = parse_spec(yaml.safe_dump({"name": "a", "run": "b", "resources": resources, **top}), ["a/b"])
    assert (parsed.spec is None) == bool(parsed.problems)
    assert all(problem.line for problem in parsed.problems)
    assert parsed.spec is None or build_task(placed_as_asked(parsed.spec), "a", ROOT)["name"] == "a"


@pytest.mark.parametrize(("written", "sent"), [("2H", "2h"), ("90", "90")])
def test_a_scheduling_timeout_goes_to_skypilot(written, sent):
    plan = placed_as_asked(accepted(f"job: {{wait_for_scheduling_timeout: {written}}}"))
    assert build_task(plan, "train", None)["job"] == {"wait_for_scheduling_timeout": sent}


@pytest.mark.parametrize("written", ["0m", "1.5h", "soon"])
def test_a_scheduling_timeout_is_a_whole_time_above_zero(written):
    assert "such as 90s" in refused(f"job: {{wait_for_scheduling_timeout: {written}}}").message


def test_the_key_sweep_is_pointed_to_matrix_and_not_to_setup():
    (problem,) = parse_spec("name: a\nresources: {}\nrun: echo\nsweep: {LR: [1, 2]}\n").problems
    assert "Did you mean 'matrix'?" in problem.message
