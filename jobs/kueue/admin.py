from dataclasses import replace
from typing import Any

from django import forms
from django.contrib import admin

from jobs.kueue.layout import cohort_for
from jobs.kueue.models import KubernetesAccess, Quota, unknown_gpu_fault


class QuotaForm(forms.ModelForm):  # type: ignore[type-arg]
    class Meta:
        model = Quota
        fields = ["team", "cluster", "accelerator", "gpus"]

    def clean(self) -> dict[str, Any] | None:
        data = super().clean()
        if self.errors or not data:
            return data
        if fault := unknown_gpu_fault(data["cluster"], data["accelerator"]):
            raise forms.ValidationError({"accelerator": fault})
        if cohort := cohort_for(data["cluster"], data["accelerator"]):
            others = Quota.objects.filter(cluster=data["cluster"], accelerator__iexact=data["accelerator"])
            quotas = dict(others.exclude(pk=self.instance.pk).values_list("team__name", "gpus"))
            if fault := replace(cohort, quotas={**quotas, data["team"].name: data["gpus"]}).overbooking:
                raise forms.ValidationError({"gpus": fault})
        return data


@admin.register(Quota)
class QuotaAdmin(admin.ModelAdmin):  # type: ignore[type-arg]
    form = QuotaForm
    list_display = ["team", "cluster", "accelerator", "gpus"]
    list_filter = ["cluster"]
    ordering = ["cluster__name", "accelerator", "team__name"]


@admin.register(KubernetesAccess)
class KubernetesAccessAdmin(admin.ModelAdmin):  # type: ignore[type-arg]
    list_display = ["cluster", "namespace", "read_at", "error"]
    readonly_fields = ["read_at", "error"]
