"""Runs in SkyPilot's Pod before each start of its server, from a folder that also holds the policy's files.

That chart reads `apiService.config` only while its volume is new, and refuses it beside a database. So this
changes the config where the server keeps it. It imports only the standard library and sky.
"""

from __future__ import annotations  # that server may run an older Python

import json
import os
import shutil
import sysconfig
from pathlib import Path

MODULE = "gpuplatform_policy"
CHARTS_CONFIG = Path("/var/skypilot/config/config.yaml")
HERE = Path(__file__).parent


def install_policy() -> None:
    """Not on PYTHONPATH, which SkyPilot unsets for some processes that load plugins."""
    packages = Path(sysconfig.get_path("purelib"))
    shutil.copy(HERE / f"{MODULE}.py", packages)
    platform = json.loads((HERE / f"{MODULE}.json").read_text())
    address = packages / f"{MODULE}.json"
    address.touch(0o600)
    address.write_text(json.dumps(platform | {"token": os.environ["GPUPLATFORM_POLICY_TOKEN"].strip()}))


def list_plugins() -> None:
    """In a copy: left on the volume, our entry would stop a server whose release was rolled back."""
    from sky.utils import yaml_utils

    theirs = Path(os.environ.get("SKYPILOT_SERVER_PLUGINS_CONFIG", "~/.sky/plugins.yaml")).expanduser()
    config = (theirs.exists() and yaml_utils.read_yaml(str(theirs))) or {}
    ours = {"class": f"{MODULE}.Plugin"}
    config["plugins"] = [*(plugin for plugin in config.get("plugins") or [] if plugin != ours), ours]
    yaml_utils.dump_yaml(str(HERE / "plugins.yaml"), config)


def configure(file: Path) -> None:
    from sky import global_user_state, skypilot_config
    from sky.utils import yaml_utils

    config = skypilot_config.to_dict()
    if config.get("admin_policy", f"{MODULE}.Policy") != f"{MODULE}.Policy":
        print("gpuplatform: its admin policy replaces the one that the config named.")
    config["admin_policy"] = f"{MODULE}.Policy"
    for kind in ("jobs", "serve"):
        key = (kind, "controller", "consolidation_mode")
        if config.get_nested(key, False):
            continue
        # The server would lose sight of what such a controller runs.
        if separate := global_user_state.get_cluster_names_start_with(f"sky-{kind}-controller-"):
            print(f"gpuplatform: {'.'.join(key)} stays off. Take {separate[0]} down, and restart.")
        else:
            config.set_nested(key, True)
    if config == skypilot_config.to_dict():
        return
    if os.environ.get("SKYPILOT_DB_CONNECTION_URI"):
        skypilot_config.update_api_server_config_no_lock(config)
    else:
        # That function would also write to the chart's ConfigMap, which is Helm's.
        yaml_utils.dump_yaml_atomic(str(file), dict(config))


def main() -> None:
    file = Path(os.environ.get("SKYPILOT_GLOBAL_CONFIG") or "~/.sky/config.yaml").expanduser()
    if not file.exists() or not file.stat().st_size:  # The chart would do this next.
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(CHARTS_CONFIG.read_text() if CHARTS_CONFIG.exists() else "{}")
    os.environ["IS_SKYPILOT_SERVER"] = "true"  # Only now may sky be imported, as that loads the config.
    install_policy()
    list_plugins()
    configure(file)


if __name__ == "__main__":
    main()
