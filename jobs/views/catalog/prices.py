from decimal import Decimal

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST, require_safe

from gpuplatform.accounts.access import is_admin, require
from gpuplatform.accounts.middleware import PageRequest
from gpuplatform.core.money import plain
from gpuplatform.core.tasks import enqueue_on_commit
from jobs.catalog.models import PriceList
from jobs.catalog.placement import PRICED_CLOUDS
from jobs.catalog.prices.sync import is_scheduled
from jobs.catalog.sites import load_sites, provider_names
from jobs.views.catalog.comparison import MachinePrices, accelerator_names, compare

UNPRICED = Decimal("Infinity")


@require_safe
def prices(request: PageRequest) -> HttpResponse:
    providers = provider_names()
    lists = PriceList.objects.in_bulk()
    others = [cloud for cloud in PRICED_CLOUDS if cloud in lists and cloud not in providers]
    everywhere = bool(request.GET.get("all"))
    sites = load_sites(providers + others if everywhere else providers).values()

    names = accelerator_names(sites)
    spellings = {name.upper(): name for name in names}
    asked = request.GET.get("gpu", "")[:60] or ("H100" if "H100" in spellings else next(iter(names), ""))
    gpu = spellings.get(asked.upper())
    lines = compare(gpu, sites) if gpu else []
    counts = [plain(count) for count in sorted({line.machine.gpus for line in lines if line.machine})]
    count = request.GET.get("count") if request.GET.get("count") in counts else None
    lines = [line for line in lines if not (count and line.machine and plain(line.machine.gpus) != count)]
    by_spot = request.GET.get("sort") == "spot"
    lines.sort(key=lambda line: _order(line, by_spot))

    usable = [line for line in lines if line.site.name in providers]
    context = {
        "names": names,
        "gpu": gpu,
        "asked": asked,
        "counts": counts,
        "count": count,
        "by_spot": by_spot,
        "everywhere": everywhere,
        "others": others,
        "providers": providers,
        "lines": lines,
        "dearest": max((line.on_demand.usd_per_gpu_hour for line in lines if line.on_demand), default=0),
        "best_on_demand": _best(usable, spot=False),
        "best_spot": _best(usable, spot=True),
        "lists": [
            lists.get(cloud) or PriceList(cloud) for cloud in PRICED_CLOUDS if cloud in (*lists, *providers)
        ],
        "is_admin": is_admin(request.user),
        "is_scheduled": is_scheduled() and any(cloud in providers for cloud in PRICED_CLOUDS),
    }
    return render(request, "catalog/prices.html", context)


@require_POST
def refresh(request: PageRequest) -> HttpResponse:
    require(is_admin(request.user), "Only admins refresh prices.")
    PriceList.objects.update(tried_at=None)
    enqueue_on_commit("jobs.catalog.tasks.refresh_prices")
    messages.success(request, "The providers' prices are being fetched. Reload this page in a minute.")
    return redirect("catalog:prices")


def _rate(line: MachinePrices, *, spot: bool) -> Decimal:
    price = line.spot if spot else line.on_demand
    return price.usd_per_gpu_hour if price else UNPRICED


def _order(line: MachinePrices, by_spot: bool) -> tuple[float, float, str, Decimal]:
    """By rates as they are shown, so that the sizes of one machine stay in order."""
    first, second = (round(float(_rate(line, spot=spot)), 2) for spot in (by_spot, not by_spot))
    return first, second, line.site.name, line.machine.gpus if line.machine else Decimal(0)


def _best(lines: list[MachinePrices], *, spot: bool) -> MachinePrices | None:
    priced = [line for line in lines if _rate(line, spot=spot) != UNPRICED]
    return min(priced, key=lambda line: _rate(line, spot=spot), default=None)
