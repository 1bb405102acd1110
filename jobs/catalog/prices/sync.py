"""Fetches catalogs. Whatever goes wrong, the old prices stay."""

import time
from datetime import timedelta
from pathlib import Path

import requests
from django.conf import settings
from django.utils import timezone
from django.utils.timesince import timesince

from gpuplatform.core import hooks
from gpuplatform.core.problems import Refusal
from jobs.catalog.models import PriceList
from jobs.catalog.placement import PRICED_CLOUDS
from jobs.catalog.prices.load import count_priced, read_machines, store_machines
from jobs.catalog.prices.rows import broken
from jobs.catalog.sites import provider_names

REFRESH_AFTER = timedelta(hours=6)
RETRY_AFTER = timedelta(minutes=30)
MAX_BYTES = 64 * 2**20
SILENCE_SECONDS = 20
DOWNLOAD_SECONDS = 120


def is_url(source: str) -> bool:
    return source.lower().startswith(("http://", "https://"))


def catalog_path(source: str, cloud: str) -> Path:
    return Path(source).expanduser() / cloud / "vms.csv"


def sync_cloud(cloud: str, source: str, *, accept_smaller: bool = False) -> PriceList:
    """Load `<source>/<cloud>/vms.csv`. A failure is in the result's `error`."""
    before = PriceList.objects.filter(cloud=cloud).values_list("machines", flat=True).first() or 0
    try:
        if is_url(source):
            data = _download(f"{source.rstrip('/')}/{cloud}/vms.csv")
        else:
            data = _read(catalog_path(source, cloud))
        if len(data) > MAX_BYTES:
            raise broken(f"It is larger than {MAX_BYTES // 2**20} MB.")
        machines = read_machines(cloud, data)
        # A catalog whose generator stopped half-way is well-formed.
        if is_url(source) and count_priced(machines) * 2 < before and not accept_smaller:
            raise broken(
                f"It lists {count_priced(machines):,} machines, down from {before:,}, and so looks cut "
                "short. `sync_prices --accept-smaller` loads it."
            )
        store_machines(cloud, machines)
    except Refusal as refusal:
        problem = refusal.problems[0]
        place = f"{cloud}/vms.csv" + (f":{problem.line}" if problem.line else "")
        failure = {"tried_at": timezone.now(), "error": f"{place}: {problem.message}"}
        PriceList.objects.update_or_create(cloud=cloud, defaults=failure)
    return PriceList.objects.get(cloud=cloud)


def is_scheduled() -> bool:
    is_paused = any(pause() for app in hooks.installed() for pause in app.pause_price_sync)
    return bool(settings.PRICE_SOURCE) and not is_paused


def sync_due() -> None:
    """Only for clouds among the providers, so that an installation without one calls nobody."""
    if not is_scheduled():
        return
    lists = PriceList.objects.in_bulk()
    for cloud in provider_names():
        last = lists.get(cloud) or PriceList()
        wait = RETRY_AFTER if last.error else REFRESH_AFTER
        if cloud in PRICED_CLOUDS and (last.tried_at is None or timezone.now() - last.tried_at >= wait):
            sync_cloud(cloud, settings.PRICE_SOURCE)


def what_is_kept(prices: PriceList) -> str:
    if prices.loaded_at is None:
        return "There are no earlier prices."
    age = timesince(prices.loaded_at).replace("\xa0", " ")
    return f"Keeping the prices of {prices.loaded_at:%Y-%m-%d %H:%M} UTC, which are {age} old."


def _read(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(MAX_BYTES + 1)
    except OSError as error:
        raise broken(f"It cannot be read: {error.strerror}.") from None


def _download(url: str) -> bytes:
    """Messages leave the address out: everyone sees them, and it may hold a password."""
    deadline = time.monotonic() + DOWNLOAD_SECONDS
    data = bytearray()
    try:
        with requests.get(url, stream=True, timeout=SILENCE_SECONDS) as response:
            if response.status_code != 200:
                raise broken(f"The server answered with status {response.status_code}.")
            for chunk in response.iter_content(2**14):
                data += chunk
                if len(data) > MAX_BYTES:
                    break
                if time.monotonic() > deadline:
                    raise broken(f"The download took more than {DOWNLOAD_SECONDS} seconds.")
    except requests.exceptions.SSLError:
        raise broken("The server's certificate was not accepted.") from None
    except requests.exceptions.ChunkedEncodingError:
        raise broken("The download broke off.") from None
    except requests.RequestException:
        raise broken("The server could not be reached, or fell silent.") from None
    return bytes(data)
