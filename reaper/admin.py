from django import forms
from django.contrib import admin
from django.http import HttpRequest

from reaper.models import PrometheusServer, ReaperSettings


@admin.register(ReaperSettings)
class ReaperSettingsAdmin(admin.ModelAdmin):  # type: ignore[type-arg]
    """The limits only. The rule has a page of its own, which tries it first."""

    fields = ["max_stops_per_sweep", "brake_jobs", "max_snooze_hours"]

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: ReaperSettings | None = None) -> bool:
        return False


class PrometheusServerForm(forms.ModelForm):  # type: ignore[type-arg]
    """The address may hold a password, so it is never shown again."""

    class Meta:
        model = PrometheusServer
        fields = ["cluster", "url", "labels"]
        widgets = {"url": forms.PasswordInput}
        help_texts = {"url": "Left empty, a stored address stays. With none, PROMETHEUS_URL is used."}

    def clean_url(self) -> str:
        return str(self.cleaned_data["url"] or self.instance.url)


admin.site.register(PrometheusServer, form=PrometheusServerForm)
