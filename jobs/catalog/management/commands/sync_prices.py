from typing import Any

from django.conf import settings
from django.core.management.base import BaseCommand, CommandError, CommandParser

from gpuplatform.core.progress import progress_bar
from jobs.catalog.placement import PRICED_CLOUDS
from jobs.catalog.prices.sync import catalog_path, is_url, sync_cloud, what_is_kept


class Command(BaseCommand):
    help = "Load cloud prices from SkyPilot's catalogs. A cloud whose catalog fails keeps its old prices."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument(
            "--from",
            dest="source",
            metavar="DIR_OR_URL",
            help="what holds <cloud>/vms.csv (default: GPUPLATFORM_PRICE_SOURCE)",
        )
        parser.add_argument(
            "--cloud", action="append", choices=PRICED_CLOUDS, help="load only this cloud; may be repeated"
        )
        parser.add_argument(
            "--accept-smaller",
            action="store_true",
            help="load a download that has lost over half its machines",
        )

    def handle(self, *args: Any, **options: Any) -> None:
        source = options["source"] or settings.PRICE_SOURCE
        if not source:
            raise CommandError("GPUPLATFORM_PRICE_SOURCE is empty. Give a folder or an address with --from.")
        clouds = options["cloud"] or [
            cloud for cloud in PRICED_CLOUDS if is_url(source) or catalog_path(source, cloud).exists()
        ]
        if not clouds:
            raise CommandError(f"{source} holds no catalog, such as aws/vms.csv. The old prices stay.")
        failed = []
        loading = progress_bar(clouds, desc="Loading prices")
        for prices in [
            sync_cloud(name, source, accept_smaller=options["accept_smaller"]) for name in loading
        ]:
            if prices.error:
                failed.append(prices.cloud)
                self.stderr.write(f"{prices.error} {what_is_kept(prices)}")
            else:
                self.stdout.write(f"{prices.cloud}: loaded {prices.machines:,} prices.")
        if failed:
            raise CommandError(f"Not loaded: {', '.join(failed)}.")
