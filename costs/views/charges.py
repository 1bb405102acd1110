"""The list of charges, and what finance types beside it: adjustments and GL codes."""

from typing import Any
from uuid import uuid4

from django import forms
from django.contrib import messages
from django.core.paginator import Paginator
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils import timezone
from django.views.decorators.http import require_http_methods, require_safe

from costs import periods
from costs.charges import adjustments
from costs.finance.statements import whole_month
from costs.models import ChargeKind
from costs.reports import totals
from costs.reports.dimensions import UNATTRIBUTED
from costs.reports.forms import read_selection
from costs.reports.links import charges_url, shows_refusals, toolbar, with_default_dates
from gpuplatform.accounts import access
from gpuplatform.accounts.audit import audit
from gpuplatform.accounts.middleware import PageRequest
from gpuplatform.accounts.models import CostOwner
from gpuplatform.core.money import dollars
from gpuplatform.core.problems import Refusal
from gpuplatform.web.forms import OptimisticLockMixin, editing

PAGE_SIZE = 100


class AdjustmentForm(forms.Form):
    cost_owner = forms.ChoiceField()
    month = forms.DateField(
        input_formats=["%Y-%m"],
        widget=forms.DateInput({"type": "month", "placeholder": "2026-01"}, "%Y-%m"),
        error_messages={"invalid": "Write the month as 2026-01."},
        help_text="If it is closed, this counts today, as a correction.",
    )
    usd = forms.DecimalField(
        label="Dollars", max_digits=18, decimal_places=6, help_text="Below 0 for a credit."
    )
    reason = forms.CharField(
        max_length=adjustments.MAX_REASON_LENGTH, help_text="Kept with your name, and shown to the team."
    )
    key = forms.CharField(
        widget=forms.HiddenInput, required=False, initial=uuid4
    )  # Sent twice, it posts once.

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        names = [*CostOwner.objects.values_list("name", flat=True), UNATTRIBUTED]
        self.fields["cost_owner"] = forms.ChoiceField(
            choices=[("", "Choose one"), *((name, name) for name in names)]
        )


class GlCodeForm(OptimisticLockMixin, forms.ModelForm):  # type: ignore[type-arg]
    class Meta:
        model = CostOwner
        fields = ["gl_code"]
        help_texts = {"gl_code": "It shows on the statements of open months. A closed month keeps its own."}


@require_safe
@shows_refusals
def listing(request: PageRequest) -> HttpResponse:
    selection, _, _ = with_default_dates(read_selection(request.GET, request.user))
    charges = selection.charges().select_related("team", "cost_owner", "author").order_by("-day", "-id")
    with totals.one_snapshot():
        context = toolbar(request, selection, {"kind"}) | {
            "page": Paginator(charges, PAGE_SIZE).get_page(request.GET.get("page")),
            "total": totals.total_charged(selection),
            "kinds": ChargeKind.choices,
            "is_finance": access.sees_all_costs(request.user),
        }
        return render(request, "costs/charges.html", context)


@require_http_methods(["GET", "HEAD", "POST"])
def adjust(request: PageRequest) -> HttpResponse:
    access.require_finance(request.user)
    month = request.GET.get("month") or periods.month_of(timezone.localdate())
    form = AdjustmentForm(request.POST if request.method == "POST" else None, initial={"month": month})
    if form.is_valid():
        name = form.cleaned_data["cost_owner"]
        given: dict[str, Any] = form.cleaned_data | {
            "cost_owner": CostOwner.objects.filter(name=name).first()
        }
        try:
            charge = adjustments.adjust(request.user, **given)
        except Refusal as refusal:
            for problem in refusal.problems:
                form.add_error(problem.field if problem.field in form.fields else None, problem.message)
        else:
            verb = "Charged" if charge.usd > 0 else "Credited"
            messages.success(request, f"{verb} {dollars(abs(charge.usd))} to {name}.")
            return redirect(charges_url(whole_month(periods.month_of(charge.day))))
    return render(request, "costs/adjust.html", {"form": form})


@require_safe
def gl_codes(request: PageRequest) -> HttpResponse:
    access.require_finance(request.user)
    owners = CostOwner.objects.select_related("team")
    page = Paginator(owners, PAGE_SIZE).get_page(request.GET.get("page"))
    return render(request, "costs/gl_codes.html", {"page": page})


@require_http_methods(["GET", "HEAD", "POST"])
def gl_code(request: PageRequest, owner_id: int) -> HttpResponse:
    access.require_finance(request.user)
    owner = get_object_or_404(CostOwner, pk=owner_id)
    with editing(request, owner):
        form = GlCodeForm(request.POST if request.method == "POST" else None, instance=owner)
        if form.is_valid():
            form.save()
            audit(
                request.user,
                "cost_owner.gl_code",
                owner.name,
                code=owner.gl_code,
                was=form.initial["gl_code"],
            )
            messages.success(request, f"Saved the GL code of {owner}.")
            return redirect("costs:gl-codes")
    return render(request, "costs/gl_code.html", {"form": form, "owner": owner})
