from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.conf import settings
from django.core.management.base import BaseCommand, CommandError

from jobs.sky_launch.install import PLUGIN_CLASS, POLICY_CLASS, install, policy_token


class Command(BaseCommand):
    help = "Write the two files with which a SkyPilot server applies our policies to `sky launch`."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("folder", type=Path)
        parser.add_argument("--url", help="Where that server reaches us. Default: GPUPLATFORM_URL.")

    def handle(self, *args: Any, **options: Any) -> None:
        url = options["url"] or settings.PUBLIC_URL
        if not url.startswith(("http://", "https://")):
            raise CommandError("--url must start with https:// or http://.")
        try:
            module, address = install(options["folder"], url, policy_token())
        except OSError as error:
            raise CommandError(f"Cannot write to {options['folder']}: {error.strerror}.") from None
        self.stdout.write(
            f"Wrote {module} and {address}, which holds a secret token.\n"
            "Put both on the SkyPilot server's Python path, add these lines, and restart it:\n\n"
            f"  to its config:           admin_policy: {POLICY_CLASS}\n"
            f"  to ~/.sky/plugins.yaml:  plugins: [{{class: {PLUGIN_CLASS}}}]"
        )
