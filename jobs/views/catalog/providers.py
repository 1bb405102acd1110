from django.contrib import messages
from django.db import transaction
from django.http import Http404, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from gpuplatform.accounts.access import is_admin, require
from gpuplatform.accounts.audit import audit
from gpuplatform.accounts.middleware import PageRequest
from gpuplatform.core.money import plain
from jobs.backends import local_runner_allowed
from jobs.catalog.models import Cloud, Cluster, Provider, Replica
from jobs.catalog.placement import CLOUDS, LOCAL, PRICED_CLOUDS
from jobs.catalog.sites import load_sites, provider_names, set_providers
from jobs.models import Job
from jobs.views.catalog.forms import CloudForm, ClusterForm, Rates

ADMINS_ONLY = "Only admins change providers, clusters and rates."


def providers(request: PageRequest) -> HttpResponse:
    require(is_admin(request.user), ADMINS_ONLY)
    chosen = provider_names()
    clusters = {cluster.name: cluster for cluster in Cluster.objects.all()}
    clouds = {cloud.name: cloud for cloud in Cloud.objects.all()}
    names = list(dict.fromkeys([*chosen, *clusters, *PRICED_CLOUDS, *clouds, LOCAL]))
    if request.method == "POST":
        _choose(request, [name for name in names if name in request.POST.getlist("provider")])
        return redirect("catalog:providers")
    rows = [
        {"site": site, "chosen": name in chosen, "settings": clusters.get(name) or clouds.get(name)}
        for name, site in load_sites(names).items()
    ]
    context = {
        "rows": rows,
        "has_local": local_runner_allowed(),
        "unlisted": [name for name in CLOUDS if name not in names],
    }
    return render(request, "catalog/providers.html", context)


@transaction.atomic
def _choose(request: PageRequest, names: list[str]) -> None:
    if not names:
        messages.error(request, "Jobs need somewhere to run. Tick at least one provider.")
    elif set_providers(names):
        audit(request.user, "providers.set", ", ".join(names))
        messages.success(request, f"Jobs now run on {', '.join(names)}.")


def cloud(request: PageRequest, name: str) -> HttpResponse:
    require(is_admin(request.user), ADMINS_ONLY)
    if name not in CLOUDS:
        raise Http404
    row = Cloud.objects.filter(name=name).first() or Cloud(name=name)
    form = CloudForm(request.POST if request.method == "POST" else None, instance=row)
    if not form.is_valid():
        return render(request, "catalog/cloud.html", {"form": form, "cloud": row})
    with transaction.atomic():
        form.save()
        audit(request.user, "cloud.save", name)
    return _saved(request, name)


def cluster(request: PageRequest, cluster_id: int | None = None) -> HttpResponse:
    require(is_admin(request.user), ADMINS_ONLY)
    new = Cluster(name=LOCAL if request.GET.get("name") == LOCAL else "")
    row = new if cluster_id is None else get_object_or_404(Cluster, pk=cluster_id)
    data = request.POST if request.method == "POST" else None
    form, rates = ClusterForm(data, instance=row), Rates(data, instance=row)
    if not (form.is_valid() and rates.is_valid()):
        return render(request, "catalog/cluster.html", {"form": form, "rates": rates, "cluster": row})
    with transaction.atomic():
        form.save()
        row.gpu_types.all().delete()  # so that two rows may swap their names
        for each in rates.forms:
            if each.cleaned_data.get("accelerator") and not each.cleaned_data["DELETE"]:
                each.instance.cluster = row
                each.instance.save()
        rate_rows = row.gpu_types.values_list("accelerator", "usd_per_gpu_hour")
        card = {name: plain(rate) for name, rate in rate_rows if rate is not None}
        counts = dict(row.gpu_types.exclude(count=None).values_list("accelerator", "count"))
        audit(request.user, "cluster.save", row.name, usd_per_gpu_hour=card, gpus=counts)
    return _saved(request, row.name)


def _saved(request: PageRequest, name: str) -> HttpResponse:
    advice = "Past costs keep their rates." if name in provider_names() else "Tick it to let jobs run there."
    messages.success(request, f"Saved {name}. {advice}")
    return redirect("catalog:providers")


@require_POST
@transaction.atomic
def delete_cluster(request: PageRequest, cluster_id: int) -> HttpResponse:
    require(is_admin(request.user), ADMINS_ONLY)
    row = get_object_or_404(Cluster, pk=cluster_id)
    uses = {
        "is a provider": Provider.objects.filter(name=row.name),
        "holds a replica": Replica.objects.filter(site=row.name),
        "has live jobs": Job.objects.live().filter(site=row.name),
    }
    if reasons := [reason for reason, rows in uses.items() if rows.exists()]:
        messages.error(request, f"{row} {' and '.join(reasons)}, so it stays.")
    else:
        audit(request.user, "cluster.delete", row.name)
        row.delete()
        messages.success(request, f"Deleted {row}. Its past costs stay.")
    return redirect("catalog:providers")
