"""`config.hooks`: scripts that SkyPilot runs when a job's machines go. No other `config` is taken."""

from typing import Any

from gpuplatform.formats.spelling import shown
from gpuplatform.formats.yamlnodes import is_empty
from jobs.spec import schema
from jobs.spec.checker import SpecValue

MAX_SCRIPT = 16 * 1024  # SkyPilot's limit
# A stop waits for the hooks, so without these a job could outlast its limits for as long as it liked.
MAX_HOOKS = 4
MAX_SECONDS = 3600


def read_hooks(config: SpecValue) -> tuple[dict[str, Any], ...]:
    parts = config.pairs("hooks: ...")
    for name, value in parts.items():
        if name not in schema.CONFIG:
            message = (
                f"{shown(value.field)} is not allowed: it could override the organisation's policies. "
                "Remove it; an admin can set it for a cluster. Only config.hooks is taken."
            )
            value.report("not_allowed", message)
    if "hooks" not in parts or is_empty(parts["hooks"].node):
        return ()
    items = parts["hooks"].items()
    if len(items) > MAX_HOOKS:
        parts["hooks"].report("too_large", f"A job may have {MAX_HOOKS} hooks. Keep fewer.")
    return tuple(map(_read_hook, items[:MAX_HOOKS]))


def _read_hook(value: SpecValue) -> dict[str, Any]:
    parts = value.known(schema.HOOK)
    script = parts["run"].text() if "run" in parts else ""
    if script is not None and not script.strip():
        value.report("required", "A hook needs a script. Add one, such as 'run: ./save.sh'.")
    elif script and len(script) > MAX_SCRIPT:
        parts["run"].report("too_large", f"A hook may have {MAX_SCRIPT // 1024} KB. Call an attached script.")
    hook: dict[str, Any] = {"run": script}
    events = parts["events"].items() if "events" in parts else []
    if events:
        hook["events"] = list(dict.fromkeys(each.choice(schema.HOOK["events"].values) for each in events))
    if "timeout" in parts:
        hook["timeout"] = parts["timeout"].integer(1, MAX_SECONDS)
    return hook
