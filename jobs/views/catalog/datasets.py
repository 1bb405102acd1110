from django.contrib import messages
from django.core.paginator import Paginator
from django.db import transaction
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from gpuplatform.accounts.access import is_admin, require
from gpuplatform.accounts.audit import audit
from gpuplatform.accounts.middleware import PageRequest
from gpuplatform.core.problems import Refusal
from jobs.catalog.models import Copy, Dataset, Replica
from jobs.catalog.sites import provider_names
from jobs.states import State
from jobs.views.catalog.forms import DatasetForm, ReplicaForm
from jobs.workers.replicas import start_copy

ADMINS_ONLY = "Only admins change datasets."
PAGE_SIZE = 25


def datasets(request: PageRequest) -> HttpResponse:
    form = DatasetForm(request.POST if request.method == "POST" else None)
    if form.is_bound:
        require(is_admin(request.user), ADMINS_ONLY)
    if form.is_valid():
        with transaction.atomic():
            audit(request.user, "dataset.create", form.save().name)
        return redirect("catalog:add_replica", form.instance.pk)
    rows = Dataset.objects.prefetch_related("replicas", "copies__job")
    context = {
        "page": Paginator(rows, PAGE_SIZE).get_page(request.GET.get("page")),
        "providers": provider_names(),
        "is_copying": Copy.objects.exclude(job__state__in=[State.FAILED, State.CANCELLED]).exists(),
        "is_admin": is_admin(request.user),
        "form": form,
    }
    return render(request, "catalog/datasets.html" + ("#list" if request.htmx else ""), context)


def add_replica(request: PageRequest, dataset_id: int) -> HttpResponse:
    require(is_admin(request.user), ADMINS_ONLY)
    dataset = get_object_or_404(Dataset, pk=dataset_id)
    form = ReplicaForm(dataset, request.user, request.POST if request.method == "POST" else None)
    if form.is_valid():
        try:
            messages.success(request, _add(request, dataset, form))
            return redirect("catalog:datasets")
        except Refusal as refusal:
            for problem in refusal.problems:
                form.add_error(None, problem.message)
    return render(request, "catalog/add_replica.html", {"dataset": dataset, "form": form})


@transaction.atomic
def _add(request: PageRequest, dataset: Dataset, form: ReplicaForm) -> str:
    given = form.cleaned_data
    site, address = given["site"], given["address"]
    if request.POST.get("how") == "copy":
        copy = start_copy(
            dataset, site, address, by=request.user, cost_owner=given["cost_owner"], envs=given["variables"]
        )
        return f"Job {copy.job_id} copies {dataset} to {site}. The replica is used once the copy is verified."
    dataset.replicas.get_or_create(site=site, defaults={"address": address})
    dataset.copies.filter(site=site).delete()
    audit(request.user, "replica.add", f"{dataset} at {site}", address=address)
    return f"Jobs at {site} now read {dataset} from {address}."


@require_POST
@transaction.atomic
def remove(request: PageRequest, dataset_id: int) -> HttpResponse:
    """Forget a replica or a copy, or with no site the whole dataset. No file is deleted."""
    require(is_admin(request.user), ADMINS_ONLY)
    dataset = get_object_or_404(Dataset, pk=dataset_id)
    site = request.POST.get("site")
    what = dataset.name if site is None else f"{dataset} at {site}"
    held: list[Replica | Copy] = [*dataset.replicas.all(), *dataset.copies.all()]
    rows = [row for row in held if site in (None, row.site)]
    if any(isinstance(row, Copy) and row.job.is_live for row in rows):
        messages.error(request, f"A copy of {what} is under way. Stop its job first.")
    elif rows or site is None:
        for row in [dataset] if site is None else rows:
            row.delete()
        audit(request.user, "dataset.delete" if site is None else "replica.remove", what)
        messages.success(request, f"Removed {what}. Its files are still there.")
    return redirect("catalog:datasets")
