"""The two files that a SkyPilot server needs to call us."""

import json
import shutil
from pathlib import Path

from django.conf import settings
from django.utils.crypto import salted_hmac

ROUTE = "api/v1/sky/policy/"
MODULE = "gpuplatform_policy"
POLICY_CLASS = f"{MODULE}.Policy"
PLUGIN_CLASS = f"{MODULE}.Plugin"
# Copied, not imported: it imports sky.
_SOURCE = Path(__file__).parents[2] / "backends" / "skypilot" / "admin_policy.py"


def policy_token() -> str:
    """It opens the policy route and nothing else."""
    return settings.SKY_POLICY_TOKEN or salted_hmac(__name__, "token", algorithm="sha256").hexdigest()


def install(folder: Path, platform_url: str, token: str) -> list[Path]:
    folder.mkdir(parents=True, exist_ok=True)
    module, address = folder / f"{MODULE}.py", folder / f"{MODULE}.json"
    shutil.copyfile(_SOURCE, module)
    address.touch(0o600)
    address.write_text(json.dumps({"url": f"{platform_url.rstrip('/')}/{ROUTE}", "token": token}))
    return [module, address]
