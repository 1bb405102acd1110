"""A sweep's points: each combination of its matrix, with the spec of the job that runs it."""

import re
import secrets
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from itertools import product
from math import inf

import yaml

from gpuplatform.core.problems import Problem, Refusal
from gpuplatform.formats import textfiles, yamlfiles, yamlnodes
from jobs.spec import edit, masking
from jobs.spec.masking import HIDDEN, masker_for_text, readable_root
from jobs.spec.matrix import Matrix
from jobs.spec.model import Spec
from jobs.spec.parse import parse_spec
from jobs.spec.redaction import comments_in
from jobs.spec.secrets import looks_secret

MAX_BYTES_IN_ALL = 16 * 1024 * 1024  # Each job stores a spec of its own.
_NOT_EXPANDED = ("run", "setup", "envs", "secrets", "matrix")

Values = Mapping[str, str]


@dataclass(frozen=True)
class Point:
    number: int  # from 1, with the matrix's last variable changing fastest
    values: Values
    text: str  # with no matrix, and these values under `envs`
    spec: Spec


def has_matrix(text: str) -> bool:
    return "matrix" in text and bool(parse_spec(text).matrix)


def read_points(text: str, uploads: Collection[str] | None = None) -> list[Point]:
    """Raises a Refusal with the problems of the first point that has any."""
    text = textfiles.normalise(text)
    parsed = parse_spec(text, uploads)
    if parsed.spec is None:
        raise Refusal(parsed.problems)
    first, every = parsed.spec, combinations(parsed.matrix)
    _check_sweep(text, first, parsed.matrix, len(every))
    write, in_paths = _writer(text, parsed.matrix), _named_in_paths(text, parsed.matrix)
    # Only a path can make one point's spec read otherwise than another's.
    specs: dict[tuple[str, ...], Spec] = {}
    points = []
    for number, values in enumerate(every, 1):
        own_text, paths = write(values), tuple(values[name] for name in in_paths)
        if paths not in specs or len(own_text.encode()) > yamlfiles.MAX_BYTES:
            own = parse_spec(own_text, uploads)
            if own.spec is None:
                raise Refusal(of_point(own.problems, values, text, first))
            specs[paths] = own.spec
        spec = replace(specs[paths], envs={**specs[paths].envs, **values}, lines=first.lines)
        points.append(Point(number, values, own_text, spec))
    return points


def combinations(matrix: Matrix) -> list[Values]:
    return [dict(zip(matrix, values, strict=True)) for values in product(*matrix.values())]


def shown_matrix(text: str) -> Matrix:
    """Without secrets. It needs only YAML, as a later release's checks may refuse a stored spec."""
    written = edit.find(readable_root(textfiles.normalise(text)), ["matrix"])
    lists = written.values if isinstance(written, yamlnodes.Mapping) else {}
    return {
        name: [_shown(name, item.text, text) for item in node.items if isinstance(item, yamlnodes.Scalar)]
        for name, node in lists.items()
        if isinstance(node, yamlnodes.Sequence)
    }


def of_point(problems: Iterable[Problem], values: Values, text: str, first: Spec) -> list[Problem]:
    """One job's problems, with its values and at their lines in the sweep's own `text`."""
    label = ", ".join(f"{name}={_shown(name, value, text)[:40]}" for name, value in values.items())
    return [
        replace(problem, message=f"With {label}: {problem.message}", line=first.line_of(problem.field or ""))
        for problem in problems
    ]


def _shown(name: str, value: str, text: str) -> str:
    return HIDDEN if looks_secret(name, value) else masker_for_text(text)(value)


def _check_sweep(text: str, first: Spec, matrix: Matrix, points: int) -> None:
    if not matrix:
        message = "This spec has no matrix. Add one, such as 'matrix: {LR: [0.1, 0.01]}', or submit a job."
        raise Refusal(Problem("required", message, "matrix", 1))
    if first.is_dev:
        message = "A dev environment cannot be a sweep. Remove matrix, or the dev label."
        raise Refusal(Problem("conflict", message, "matrix", first.line_of("matrix")))
    in_matrix = sum(len(value) for values in matrix.values() for value in values)
    if (len(text.encode()) - in_matrix) * points > MAX_BYTES_IN_ALL:
        message = (
            f"The specs of these {points} jobs are over the limit of {MAX_BYTES_IN_ALL // 1024**2} MB "
            "in all. Attach long scripts as files, or use fewer values."
        )
        raise Refusal(Problem("too_large", message, "matrix", first.line_of("matrix")))


def _named_in_paths(text: str, matrix: Matrix) -> list[str]:
    fields = yamlnodes.plain(yamlfiles.load(text).root)
    expanded = str([value for key, value in fields.items() if key not in _NOT_EXPANDED])
    named = set(re.findall(r"\$\{?(\w+)", expanded, re.ASCII))
    return [name for name in matrix if name in named]


def _writer(text: str, matrix: Matrix) -> Callable[[Values], str]:
    """Edits the text once, with a mark in each value's place, so that no point has to be edited."""
    mark = f"point{secrets.token_hex(8)}_"
    # Teammates are not shown the matrix's comments, which would outlive it as ordinary ones.
    root = yamlfiles.load(text).root
    assert isinstance(root, yamlnodes.Mapping)
    comments = comments_in(text, root.keys["matrix"], root.values["matrix"])
    text = masking.replace_spans(text, dict.fromkeys(comments, ""))
    try:
        text = edit.remove_field(text, ["matrix"])
        for name in matrix:
            text = edit.set_field(text, ["envs", name], mark + name)
    except Refusal:
        message = "The matrix's values cannot be put under envs. Write both out, with no anchor or alias."
        raise Refusal(Problem("not_editable", message, "matrix")) from None
    parts = re.split(rf"{mark}(\w+)", text)
    quoted = {value: _quoted(value) for values in matrix.values() for value in values}

    def write(values: Values) -> str:
        return "".join(quoted[values[part]] if at % 2 else part for at, part in enumerate(parts))

    return write


def _quoted(value: str) -> str:
    """So that `1e-4` and `no` are text to SkyPilot too."""
    return yaml.safe_dump(value, default_style='"', allow_unicode=True, width=inf).removesuffix("\n")
