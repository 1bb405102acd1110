"""Committed clusters: their terms, and what became of a month's GPU-hours."""

from datetime import date
from typing import Any
from urllib.parse import urlencode

from django import forms
from django.contrib import messages
from django.db import transaction
from django.db.models import Sum
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.utils import timezone
from django.views.decorators.http import require_http_methods, require_POST, require_safe

from costs import periods
from costs.accrual import ZERO
from costs.charges import commitments, terms, utilisation
from costs.finance.cents import share_out
from costs.models import ChargeKind, Commitment
from costs.reports import totals
from costs.reports.links import charges_url, shows_refusals
from costs.reports.selection import Selection
from costs.views import figures
from costs.views.finance import read_month
from gpuplatform.accounts import access
from gpuplatform.accounts.audit import audit
from gpuplatform.accounts.middleware import PageRequest
from gpuplatform.core.money import plain
from gpuplatform.web.forms import OptimisticLockMixin
from jobs.catalog.models import Cluster


class TermForm(OptimisticLockMixin, forms.ModelForm):  # type: ignore[type-arg]
    class Meta:
        model = Commitment
        fields = ["cluster", "usd_per_month", "first_day", "last_day", "unused_to"]
        labels = {"usd_per_month": "Dollars a month", "unused_to": "Charge what is unused to"}
        help_texts = {"last_day": "Leave it empty while there is no end."}
        widgets = {name: forms.DateInput({"type": "date"}, "%Y-%m-%d") for name in ("first_day", "last_day")}

    def __init__(self, data: Any, term: Commitment) -> None:
        super().__init__(data, instance=term)
        names = [term.cluster] if term.pk else Cluster.objects.values_list("name", flat=True)
        self.fields["cluster"] = forms.ChoiceField(
            choices=[(name, name) for name in names], disabled=bool(term.pk)
        )
        unused_to: Any = self.fields["unused_to"]
        unused_to.empty_label = "Those who used it, pro rata"
        if term.pk:
            self.initial["usd_per_month"] = plain(term.usd_per_month)
        else:
            self.initial = {"cluster": term.cluster}

    def clean(self) -> None:
        if not self.errors:
            term = Commitment(**{name: self.cleaned_data[name] for name in self.Meta.fields})
            others = Commitment.objects.filter(cluster=term.cluster).exclude(pk=self.instance.pk)
            for field, message in terms.errors(term, others).items():
                self.add_error(field, message)


def _month_of_cluster(cluster: str, month: date) -> dict[str, Any]:
    days = utilisation.by_day(cluster, month)
    if not days:
        return {}
    total = utilisation.add_up(days.values())
    cents = dict(zip(total.usd, share_out(list(total.usd.values())), strict=True))
    charged = commitments.charges_of(cluster).filter(usage_day=month).aggregate(sum=Sum("usd", default=ZERO))
    of_month = Selection(
        month, cluster=cluster, kind=ChargeKind.UNUSED_COMMITMENT, usage_month=f"{month:%Y-%m}"
    )
    return {
        "total": total,
        "states": [(state, total.gpu_hours.get(state), cents.get(state)) for state in utilisation.STATES],
        "unused_usd": charged["sum"],
        "charges_url": charges_url(of_month),
        "figure": figures.cluster_use(days),
    }


@require_safe
@shows_refusals
def listing(request: PageRequest) -> HttpResponse:
    access.require_finance(request.user)
    today = timezone.localdate()
    month = read_month(request.GET) or periods.month_of(today)
    with totals.one_snapshot():
        found = list(Commitment.objects.select_related("unused_to"))
        names = list(dict.fromkeys(term.cluster for term in found))
        asked = request.GET.get("cluster")
        cluster = asked if asked in names else next(iter(names), "")
        context = _month_of_cluster(cluster, month) if cluster else {}
    first = min((term.first_day for term in found if term.cluster == cluster), default=today)
    context |= {
        "terms": found,
        "clusters": names,
        "cluster": cluster,
        "month": month,
        "months": sorted({*periods.months(min(first, today), today), month}, reverse=True),
        "is_current": month == periods.month_of(today),
        "has_clusters": Cluster.objects.exists(),
    }
    return render(request, "costs/commitments.html", context)


@require_safe
def cluster_panel(request: PageRequest, cluster_id: int) -> HttpResponse:
    access.require_finance(request.user)
    cluster = get_object_or_404(Cluster, pk=cluster_id).name
    found = Commitment.objects.filter(cluster=cluster).select_related("unused_to")
    return render(request, "costs/parts/terms.html", {"terms": found, "cluster": cluster, "is_panel": True})


def _restated(request: PageRequest, cluster: str, done: str) -> HttpResponse:
    messages.success(request, f"{done} the commitment of {cluster}.")
    if warning := terms.restate(cluster):
        messages.warning(request, warning)
    return redirect(f"{reverse('costs:commitments')}?{urlencode({'cluster': cluster})}")


@require_http_methods(["GET", "HEAD", "POST"])
@transaction.atomic
def edit(request: PageRequest, term_id: int | None = None) -> HttpResponse:
    access.require_finance(request.user)
    if request.method == "POST":
        terms.lock()
    new = Commitment(cluster=request.GET.get("cluster", ""))
    term = new if term_id is None else get_object_or_404(Commitment, pk=term_id)
    was = terms.describe(term) if term.pk else None
    form = TermForm(request.POST if request.method == "POST" else None, term)
    if form.is_valid():
        form.save()
        audit(request.user, "commitment.save", term.cluster, term=terms.describe(term), was=was)
        return _restated(request, term.cluster, "Saved")
    return render(request, "costs/commitment.html", {"form": form, "term": term})


@require_POST
@transaction.atomic
def delete(request: PageRequest, term_id: int) -> HttpResponse:
    access.require_finance(request.user)
    terms.lock()
    term = get_object_or_404(Commitment, pk=term_id)
    audit(request.user, "commitment.delete", term.cluster, was=terms.describe(term))
    term.delete()
    return _restated(request, term.cluster, "Removed")
