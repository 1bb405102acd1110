"""A cluster with its GPU types, which are saved as a whole."""

from decimal import Decimal
from typing import Any

from django import forms
from django.db import transaction

from gpuplatform.accounts.audit import audit
from gpuplatform.accounts.models import User
from gpuplatform.core.money import decimal_string, plain
from jobs.catalog.models import Cluster, ClusterGpu
from jobs.catalog.placement import LOCAL
from jobs.kueue.layout import cohorts_of
from jobs.kueue.quotas import follow_gpu_types
from jobs.views.catalog.forms import SITE_FIELDS, SiteForm

GPU_FIELDS = ["accelerator", "usd_per_gpu_hour", "count"]


class RateInput(forms.NumberInput):
    def format_value(self, value: Any) -> str | None:
        return decimal_string(value) if isinstance(value, Decimal) else super().format_value(value)


class GpuForm(forms.ModelForm):  # type: ignore[type-arg]
    class Meta:
        model = ClusterGpu
        fields = GPU_FIELDS
        widgets = {
            "accelerator": forms.TextInput({"aria-label": "GPU type", "size": 10}),
            "usd_per_gpu_hour": RateInput({"aria-label": "USD per GPU-hour", "step": "any"}),
            "count": forms.NumberInput({"aria-label": "Number of GPUs"}),
        }


class BaseGpuFormSet(forms.BaseFormSet):  # type: ignore[type-arg]
    def kept(self) -> list[ClusterGpu]:
        filled = [form for form in self.forms if "accelerator" in form.cleaned_data]
        return [form.instance for form in filled if not form.cleaned_data.get("DELETE")]

    def clean(self) -> None:
        names = [gpu.accelerator.upper() for gpu in self.kept()]
        if twice := {name for name in names if names.count(name) > 1}:
            raise forms.ValidationError(f"{', '.join(twice)} is listed twice. Keep one.")


GpuFormSet: Any = forms.formset_factory(
    GpuForm, BaseGpuFormSet, extra=3, can_delete=True, can_delete_extra=False
)


def _rate_card(gpus: list[ClusterGpu]) -> dict[str, Any]:
    """As in the organisation file."""
    rates = {gpu.accelerator: gpu.usd_per_gpu_hour for gpu in gpus}
    return {
        "usd_per_gpu_hour": {name: None if rate is None else plain(rate) for name, rate in rates.items()},
        "gpus": {gpu.accelerator: gpu.count for gpu in gpus if gpu.count is not None},
    }


def _described(gpu: ClusterGpu) -> str:
    rate = "unpriced" if gpu.usd_per_gpu_hour is None else f"at ${decimal_string(gpu.usd_per_gpu_hour)}"
    count = "" if gpu.count is None else f", {gpu.count} in all"
    return f"{gpu.accelerator} {rate}{count}"


class ClusterForm(SiteForm):
    class Meta:
        model = Cluster
        fields = ["name", "infra", "provider", "kueue", *SITE_FIELDS]
        labels = {"uv_cache": "uv cache"}
        help_texts = {"uv_cache": "volume://CLAIM on Kubernetes, a shared directory on Slurm."}

    def __init__(self, data: Any, instance: Cluster) -> None:
        super().__init__(data, instance=instance)
        # Providers, replicas and past costs refer to it by name.
        self.fields["name"].disabled = bool(instance.name)
        if instance.name == LOCAL:
            for field in ("infra", "kueue", "uv_cache", "huggingface_cache"):
                del self.fields[field]
        self.stored_gpus = list(instance.gpu_types.order_by("id")) if instance.pk else []
        rows = [forms.model_to_dict(gpu, GPU_FIELDS) for gpu in self.stored_gpus]
        self.gpus = GpuFormSet(data, initial=None if self.is_bound else rows, prefix="gpu_types")

    def stored_values(self) -> dict[str, Any]:
        return super().stored_values() | _rate_card(self.stored_gpus)

    def is_valid(self) -> bool:
        return super().is_valid() and self.gpus.is_valid()

    @property
    def gpus_changed_meanwhile(self) -> str:
        """The stored GPU types, if someone else has saved them since the page was opened."""
        if self.changed_meanwhile.isdisjoint(["usd_per_gpu_hour", "gpus"]):
            return ""
        return "; ".join(map(_described, self.stored_gpus)) or "nothing"

    @transaction.atomic
    def save_whole(self, by: User) -> list[str]:
        """Returns a sentence for each quota that went. Raises ValidationError if the others do not fit."""
        cluster, gpus = self.instance, self.gpus.kept()
        removed = {gpu.accelerator.upper() for gpu in self.stored_gpus}
        removed -= {gpu.accelerator.upper() for gpu in gpus}
        cluster.routes = [name for name in cluster.routes if name.upper() not in removed]
        cluster.save()
        cluster.gpu_types.all().delete()
        cluster.gpu_types.add(*gpus, bulk=False)
        if errors := [cohort.overbooking for cohort in cohorts_of(cluster) if cohort.overbooking]:
            raise forms.ValidationError(errors)
        self.audit(by, **_rate_card(gpus))
        sentences = follow_gpu_types(cluster)
        if sentences:
            audit(by, "quota.remove", cluster.name, changes=sentences)
        return sentences
