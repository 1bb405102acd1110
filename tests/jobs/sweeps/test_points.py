import json

import pytest
import yaml
from django.core.management import call_command
from hypothesis import given, settings
from hypothesis import strategies as st

from gpuplatform.core.problems import Refusal
from jobs.spec.masking import HIDDEN
from jobs.spec.matrix import MAX_POINTS
from jobs.spec.parse import parse_spec
from jobs.sweeps.points import read_points, shown_matrix
from tests.jobs.sweeps.support import of_size, sweep_text


def problems_of(text):
    with pytest.raises(Refusal) as refused:
        read_points(text)
    return refused.value.problems


@pytest.mark.parametrize(
    "text",
    [
        sweep_text(),
        sweep_text(more="envs:\n  LR: 3 # a default\n  SEED:\n"),
        sweep_text(more="envs:\n"),
        sweep_text("\n  LR:\n    - 1e-4\n    - '0.10' # tried\n    - no\n  SEED: [1, 2]"),
        "\ufeff" + sweep_text().replace("\n", "\r\n"),
        '{"name": "a", "matrix": {"LR": [1e-4, 0.10, "no"], "SEED": [1, 2]}, "resources": {}, "run": "x"}',
    ],
)
def test_each_combination_is_a_plain_spec_with_its_values_as_they_were_written(text):
    points = read_points(text)
    wanted = [{"LR": rate, "SEED": seed} for rate in ("1e-4", "0.10", "no") for seed in "12"]
    assert [yaml.safe_load(point.text)["envs"] for point in points] == wanted
    assert [parse_spec(point.text).spec for point in points] == [point.spec for point in points]
    assert not any(parse_spec(point.text).matrix for point in points)


@settings(max_examples=60)
@given(st.lists(st.text(st.characters(codec="utf-8", min_codepoint=1)), min_size=1, max_size=3, unique=True))
def test_any_text_reaches_its_job_unchanged(values):
    listed = yaml.safe_dump(values, default_flow_style=True, default_style='"', width=10**6)
    points = read_points(sweep_text(f"\n  V: {listed}"))
    assert [parse_spec(point.text).spec.envs["V"] for point in points] == values


@pytest.mark.parametrize(
    ("matrix", "more", "said"),
    [
        ("", "", "matrix is empty"),
        ("[1, 2]", "", "must hold indented lines"),
        ("{LR: []}", "", "must be a list"),
        ("{LR: 0.1}", "", "must be a list"),
        ("{LR: [[1], 2]}", "", "Value 1 of matrix.LR must be one value"),
        ("{LR: [1, 2, 1]}", "", "Value 3 of matrix.LR is the same as value 1"),
        (f"{{LR: [{HIDDEN}]}}", "", "is missing"),
        ("{L-R: [1]}", "", "no variable name"),
        ("{TOKEN: [a]}", "secrets: {TOKEN: b}", "is under secrets"),
        (of_size(MAX_POINTS + 1), "", "501 jobs, over the limit of 500"),
        (json.dumps({f"V{n}": list(range(9)) for n in range(20)}), "", "over the limit of 500"),
        (of_size(MAX_POINTS), f"setup: {'x' * 40_000}", "over the limit of 16 MB"),
    ],
    ids=lambda value: value[:20],
)
def test_a_faulty_matrix_is_refused_at_its_line(matrix, more, said):
    (problem,) = problems_of(sweep_text(matrix, more))
    assert (said in problem.message, problem.line) == (True, 6), problem


def test_every_points_paths_are_checked():
    mount = "file_mounts:\n  /data: s3://bucket/$PART\n"
    sources = [
        point.spec.mounts["/data"].source for point in read_points(sweep_text("{PART: [a, b]}", mount))
    ]
    assert sources == ["s3://bucket/a", "s3://bucket/b"]
    (problem,) = problems_of(sweep_text("\n  PART:\n  - a\n  - b c", mount))
    assert (problem.message.split(":")[0], problem.line) == ("With PART=b c", 11)


def test_secrets_among_the_values_are_hidden():
    matrix = f"{{API_KEY: [k3y-0f-the-first], MODEL: [small, hf_{'a' * 20}, x-open-sesame]}}"
    assert shown_matrix(sweep_text(matrix, "secrets: {WORD: open-sesame}")) == {
        "API_KEY": [HIDDEN],
        "MODEL": ["small", HIDDEN, f"x-{HIDDEN}"],
    }


def test_validate_checks_every_point(tmp_path, capsys):
    file = tmp_path / "sweep.yaml"
    file.write_text(sweep_text())
    call_command("validate", str(file))
    file.write_text(sweep_text("{PART: [a, b c]}", "file_mounts:\n  /data: s3://bucket/$PART\n"))
    with pytest.raises(SystemExit):
        call_command("validate", str(file))
    assert capsys.readouterr().out.startswith(f"{file}:8: With PART=b c: ")


def test_the_matrixs_comments_reach_no_job():
    text = (
        "name: a\nresources: {}\nrun: x  # kept\nmatrix:\n  KEY: ['#fff', 2]  # was hunter2\n  # or hunter3\n"
    )
    for point in read_points(text, ()):
        assert ("hunter" in point.text, "# kept" in point.text) == (False, True)
