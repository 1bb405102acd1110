"""The values for SkyPilot's chart. They hold no secret: its Pod reads the token from a Secret."""

import re
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from jobs.sky_launch.install import install

SECRET = "gpuplatform-policy"
VARIABLE = "GPUPLATFORM_POLICY_TOKEN"
_BEGIN, _END = "# Start of gpuplatform's policy.", "# End of gpuplatform's policy."
# Copied, not imported: it imports sky.
_START = Path(__file__).with_name("start.py")


def chart_values(present: dict[str, Any], platform_url: str) -> dict[str, Any]:
    """Helm replaces a text or a list whole, so ours are added to those in the release's `apiService`."""
    hook = re.sub(f"{_BEGIN}.*?{_END}", "", present.get("preDeployHook") or "", flags=re.DOTALL)
    variables = [variable for variable in present.get("extraEnvs") or [] if variable["name"] != VARIABLE]
    token = {"name": VARIABLE, "valueFrom": {"secretKeyRef": {"name": SECRET, "key": "token"}}}
    return {
        "apiService": {
            "preDeployHook": f"{hook.strip()}\n{_hook(platform_url)}".lstrip(),
            "extraEnvs": [*variables, token],
        }
    }


def _hook(platform_url: str) -> str:
    """The chart runs this in the shell that then becomes the server."""
    lines = [_BEGIN, "gpuplatform=`mktemp -d`"]
    with TemporaryDirectory() as folder:
        for file in (*install(Path(folder), platform_url, token=""), _START):
            text = file.read_text().rstrip().replace("$", "$$")  # Kubernetes reads $$ as $.
            lines += [f"cat > \"$gpuplatform/{file.name}\" <<'END_OF_FILE'", text, "END_OF_FILE"]
    lines += [
        f'python3 "$gpuplatform/{_START.name}"',
        'export SKYPILOT_SERVER_PLUGINS_CONFIG="$gpuplatform/plugins.yaml"',
        f"unset {VARIABLE}",
        _END,
    ]
    return "\n".join(lines)
