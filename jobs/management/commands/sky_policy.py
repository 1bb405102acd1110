import json
import sys
from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.conf import settings
from django.core.management.base import BaseCommand, CommandError

from jobs.sky_chart.values import SECRET, VARIABLE, chart_values
from jobs.sky_launch.install import PLUGIN_CLASS, POLICY_CLASS, install, policy_token

STEPS = f"""On the SkyPilot server:

1. Put both into its Python's site-packages, readable by its user.
2. Merge this into its config. Without the two flags, managed jobs are billed by estimate, and services not
   at all. End the jobs and services of a separate controller first, as the server would lose sight of them.

     admin_policy: {POLICY_CLASS}
     jobs: {{controller: {{consolidation_mode: true}}}}
     serve: {{controller: {{consolidation_mode: true}}}}

3. Merge this into ~/.sky/plugins.yaml. Without it, a client can skip every policy.

     plugins: [{{class: {PLUGIN_CLASS}}}]

4. Restart it, and run `gpuplatform doctor skypilot` here.

This replaces any other admin policy. Repeat it after each upgrade of gpuplatform.
If the server runs from SkyPilot's Helm chart, use --helm instead."""


class Command(BaseCommand):
    help = "Write the two files with which a SkyPilot server applies our policies to `sky launch`."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("folder", type=Path, nargs="?")
        parser.add_argument(
            "--helm",
            action="store_true",
            help="Instead, print values for SkyPilot's chart. Pipe in its `helm get values -o json`.",
        )
        parser.add_argument("--url", help="Where that server reaches us. Default: GPUPLATFORM_URL.")

    def handle(self, *args: Any, folder: Path | None, helm: bool, url: str | None, **options: Any) -> None:
        url = url or settings.PUBLIC_URL
        if not url.startswith(("http://", "https://")):
            raise CommandError("--url must start with https:// or http://.")
        if helm == bool(folder):
            raise CommandError("Give either a folder or --helm.")
        self.stdout.write(_write_files(folder, url) if folder else _helm_values(url))


def _write_files(folder: Path, url: str) -> str:
    try:
        module, address = install(folder, url, policy_token())
    except OSError as error:
        raise CommandError(f"Cannot write to {folder}: {error.strerror}.") from None
    return f"Wrote {module} and {address}, which holds a secret token.\n{STEPS}"


def _helm_values(url: str) -> str:
    if not settings.SKY_POLICY_TOKEN:
        raise CommandError(
            f"Set {VARIABLE}, and put it under `token` in the Secret {SECRET} of SkyPilot's namespace."
        )
    try:
        # Helm prints null for a release that has no values of its own.
        release = json.loads("" if sys.stdin.isatty() else sys.stdin.read()) or {}
        present = dict(release.get("apiService") or {})
    except (ValueError, TypeError, AttributeError):
        raise CommandError(
            "Pipe in SkyPilot's present values, so that none is lost: "
            "helm get values RELEASE -o json | kubectl exec -i ..."
        ) from None
    return json.dumps(chart_values(present, url), indent=2, ensure_ascii=False)
