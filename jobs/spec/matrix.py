"""`matrix`: variables with several values each. A sweep has one job for each combination."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from math import prod

from gpuplatform.formats import yamlnodes
from gpuplatform.formats.spelling import shown
from gpuplatform.formats.yamlnodes import Scalar, is_empty
from jobs.spec.checker import SpecValue
from jobs.spec.edit import find
from jobs.spec.masking import HIDDEN

MAX_POINTS = 500
MAX_VARIABLES = 20
MAX_VALUE_LENGTH = 1000

Matrix = Mapping[str, Sequence[str]]  # by variable, its values as they were written


def take_matrix(root: SpecValue) -> Matrix:
    """Reads `matrix` and puts its first values under `envs`, so that the rest reads as the first job."""
    top = root.node
    if not isinstance(top, yamlnodes.Mapping) or "matrix" not in top.keys:
        return {}
    block = root.child("matrix", top.values["matrix"], top.keys["matrix"].line)
    written = block.pairs("LR: [0.1, 0.01]")
    if not written and (block.is_mapping or is_empty(block.node)):
        block.report("empty_value", "matrix is empty. Add a line such as 'LR: [0.1, 0.01]', or remove it.")
    matrix = {name: _read_values(value) for name, value in written.items()}
    for name, value in written.items():
        if find(top, ["secrets", name]):
            message = f"{shown(name)} is under secrets, but your team sees a matrix's values. Keep one."
            value.report("duplicate_key", message)
            del matrix[name]
    if len(matrix) > MAX_VARIABLES:
        block.report("too_large", f"A matrix may have {MAX_VARIABLES} variables. Move some to envs.")
    elif (points := prod(map(len, matrix.values()))) > MAX_POINTS:
        message = f"The matrix makes {points:,} jobs, over the limit of {MAX_POINTS}. Use fewer values."
        block.report("too_large", message)
    if isinstance(block.node, yamlnodes.Mapping):
        _put_under_envs(top, {block.node.keys[name]: values[0] for name, values in matrix.items()})
    return matrix


def _read_values(value: SpecValue) -> list[str]:
    """Never empty, so that a path which names the variable is not reported as well."""
    if not isinstance(value.node, yamlnodes.Sequence) or not value.node.items:
        value.report("invalid", f"{value.field} must be a list of values, such as [0.1, 0.01].")
        return ["none"]
    places: dict[str, int] = {}
    for place, item in enumerate(value.items(), 1):
        # The value itself is never quoted: it may be a secret.
        node, which = item.node, f"Value {place} of {value.field}"
        if not isinstance(node, Scalar):
            item.report("invalid", f"{which} must be one value. If it is text, put it in quotes.")
        elif node.text == HIDDEN or not (node.text or node.style):
            item.report("empty_value", f'{which} is missing. Enter it, or write "" to leave it empty.')
        elif len(node.text) > MAX_VALUE_LENGTH:
            item.report("too_large", f"{which} is over {MAX_VALUE_LENGTH:,} characters. Shorten it.")
        elif places.setdefault(node.text, place) != place:
            item.report("duplicate_key", f"{which} is the same as value {places[node.text]}. Keep one.")
    return list(places) or ["none"]


def _put_under_envs(top: yamlnodes.Mapping, values: Mapping[Scalar, str]) -> None:
    envs = top.values.get("envs")
    if is_empty(envs):
        envs = yamlnodes.Mapping(line=top.line, start=0, end=0)
    if isinstance(envs, yamlnodes.Mapping):
        nodes = {key.text: replace(key, text=text, style='"') for key, text in values.items()}
        keys = {key.text: key for key in values}
        top.values["envs"] = replace(envs, keys=envs.keys | keys, values=envs.values | nodes)
        top.keys.setdefault("envs", top.keys["matrix"])
