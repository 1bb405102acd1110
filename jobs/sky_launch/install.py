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
_SOURCE = Path(__file__).with_name("admin_policy.py")
# Installed SkyPilot servers hold a token that was made with this salt, so it must never change.
_SALT = "jobs.policy.endpoint.install"


def policy_token() -> str:
    """It opens the policy route and nothing else."""
    return accepted_tokens()[0]


def accepted_tokens() -> list[str]:
    """While the secret key is being changed, the SkyPilot server may still hold the old key's token."""
    if settings.SKY_POLICY_TOKEN:
        return [settings.SKY_POLICY_TOKEN]
    keys = [settings.SECRET_KEY, *settings.SECRET_KEY_FALLBACKS]
    return [salted_hmac(_SALT, "token", key, algorithm="sha256").hexdigest() for key in keys]


def install(folder: Path, platform_url: str, token: str) -> list[Path]:
    folder.mkdir(parents=True, exist_ok=True)
    module, address = folder / f"{MODULE}.py", folder / f"{MODULE}.json"
    shutil.copyfile(_SOURCE, module)
    address.touch(0o600)
    address.chmod(0o600)  # one that was there keeps its mode through a touch
    address.write_text(json.dumps({"url": f"{platform_url.rstrip('/')}/{ROUTE}", "token": token}))
    return [module, address]
