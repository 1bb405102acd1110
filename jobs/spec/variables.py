"""`envs` and `secrets`, and the `$VAR`s that other fields take from them."""

import re
from collections.abc import Mapping

from gpuplatform.formats.spelling import shown
from gpuplatform.formats.yamlnodes import is_empty
from jobs.spec.checker import SpecValue
from jobs.spec.masking import HIDDEN

MAX_PATH = 1024
MAX_VARIABLE_BYTES = 128 * 1024  # Linux starts no program whose environment holds a longer NAME=value
NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
NAME_RULE = "Use letters, digits and _, and no digit first."
_REFERENCE = re.compile(rf"\$(?:\{{({NAME.pattern})\}}|({NAME.pattern}))")
_DOCKER_LOGIN = {f"SKYPILOT_DOCKER_{part}" for part in ("USERNAME", "PASSWORD", "SERVER")}

# None: its value is wrong, and that has been reported. A SpecValue: it has none, and takes a stored secret.
Variables = Mapping[str, str | SpecValue | None]


def read_variables(envs: SpecValue | None, secrets: SpecValue | None) -> tuple[Variables, Variables]:
    plain = envs.pairs("NAME: value") if envs else {}
    secret = secrets.pairs("NAME: value") if secrets else {}
    for name in plain.keys() & secret.keys():
        secret[name].report("duplicate_key", f"{shown(name)} is in both envs and secrets. Keep one.")
    both = plain | secret
    login = _DOCKER_LOGIN & both.keys()
    if login and login != _DOCKER_LOGIN:
        missing = " and ".join(sorted(_DOCKER_LOGIN - login))
        both[min(login)].report("required", f"A Docker login also needs {missing}. Add them.")
    return (
        {name: _read_value(name, value) for name, value in plain.items()},
        {name: _read_value(name, value) for name, value in secret.items()},
    )


def written_values(variables: Variables) -> dict[str, str]:
    return {name: value for name, value in variables.items() if isinstance(value, str)}


def stored_fields(variables: Variables) -> dict[str, str]:
    """The names that take a stored secret, each with the field where it is written."""
    return {name: value.field for name, value in variables.items() if isinstance(value, SpecValue)}


def is_too_large(name: str, text: str | None) -> bool:
    return len(f"{name}={text}".encode()) >= MAX_VARIABLE_BYTES


def _read_value(name: str, value: SpecValue) -> str | SpecValue | None:
    if not NAME.fullmatch(name):
        value.report("invalid", f"{shown(name)} is no variable name. {NAME_RULE}")
        return None
    if is_empty(value.node):
        return value
    text = value.text()
    if text == HIDDEN:
        message = f"{name} has no value. Enter one, or remove {HIDDEN} to take a stored secret."
        value.report("empty_value", message)
        return None
    if is_too_large(name, text):
        limit = f"{MAX_VARIABLE_BYTES // 1024} KB"
        value.report("too_large", f"{name} is over the limit of {limit} for a variable. Attach it as a file.")
        return None
    return text


def expand(value: SpecValue, text: str | None, variables: Variables) -> str | None:
    """The text with its variables filled in. No `$` is left, so SkyPilot's own expansion changes nothing."""
    if text is None:
        return None
    names = [braced or bare for braced, bare in _REFERENCE.findall(text)]
    if unknown := [name for name in names if name not in variables]:
        value.report("unknown_variable", f"${unknown[0][:80]} is not in envs or secrets. Add it there.")
        return None
    used = {name: variables[name] for name in names}
    for name, variable in used.items():
        if isinstance(variable, SpecValue):
            # Policies decide by a path, and previews and SkyPilot show it.
            message = (
                f"{name} has no value. Enter one: a path uses it, and no stored secret goes into a path."
            )
            variable.report("empty_value", message)
    values = written_values(used)
    if len(values) < len(used):
        return None
    if len(_REFERENCE.sub("", text)) + sum(len(values[name]) for name in names) > MAX_PATH:
        value.report("too_large", f"A path may have {MAX_PATH} characters. Shorten it.")
        return None
    expanded = _REFERENCE.sub(lambda found: values[found[1] or found[2]], text)
    if "$" in expanded:
        message = "A '$' is left in this path once its variables are filled in. Write the value out."
        value.report("invalid", message)
        return None
    return expanded
