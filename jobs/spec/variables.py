"""`envs` and `secrets`, and the `$VAR`s that other fields take from them."""

import re
from collections.abc import Mapping

from gpuplatform.formats.spelling import shown
from gpuplatform.formats.yamlnodes import is_empty
from jobs.spec.checker import SpecValue
from jobs.spec.masking import HIDDEN

MAX_PATH = 1024
MAX_VARIABLE_BYTES = 128 * 1024  # Linux starts no program whose environment holds a longer NAME=value
_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
_REFERENCE = re.compile(rf"\$(?:\{{({_NAME.pattern})\}}|({_NAME.pattern}))")
_DOCKER_LOGIN = {f"SKYPILOT_DOCKER_{part}" for part in ("USERNAME", "PASSWORD", "SERVER")}

Variables = Mapping[str, str | None]  # None: its value is missing, and that has been reported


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


def _read_value(name: str, value: SpecValue) -> str | None:
    if not _NAME.fullmatch(name):
        message = f"{shown(name)} is no variable name. Use letters, digits and _, and no digit first."
        value.report("invalid", message)
        return None
    text = value.text()
    if is_empty(value.node) or text == HIDDEN:
        value.report("empty_value", f'{name} has no value. Enter one, or write "" to leave it empty.')
        return None
    if len(f"{name}={text}".encode()) >= MAX_VARIABLE_BYTES:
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
    if any(variables[name] is None for name in names):
        return None
    if len(_REFERENCE.sub("", text)) + sum(len(variables[name] or "") for name in names) > MAX_PATH:
        value.report("too_large", f"A path may have {MAX_PATH} characters. Shorten it.")
        return None
    expanded = _REFERENCE.sub(lambda found: variables[found[1] or found[2]] or "", text)
    if "$" in expanded:
        message = "A '$' is left in this path once its variables are filled in. Write the value out."
        value.report("invalid", message)
        return None
    return expanded
