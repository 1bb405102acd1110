from django.contrib import admin

from jobs.kueue.models import KubernetesAccess


@admin.register(KubernetesAccess)
class KubernetesAccessAdmin(admin.ModelAdmin):  # type: ignore[type-arg]
    list_display = ["cluster", "namespace", "read_at", "error"]
    readonly_fields = ["read_at", "error"]
