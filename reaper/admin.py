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


admin.site.register(PrometheusServer)
