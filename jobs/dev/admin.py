from django.contrib import admin
from django.http import HttpRequest

from jobs.dev.models import DevRule


@admin.register(DevRule)
class DevRuleAdmin(admin.ModelAdmin):  # type: ignore[type-arg]
    list_display = ["__str__", "max_gpus", "lifetime_hours"]

    def has_add_permission(self, request: HttpRequest) -> bool:
        return super().has_add_permission(request) and not DevRule.objects.exists()

    def save_model(self, request: HttpRequest, obj: DevRule, form: object, change: bool) -> None:
        obj.pk = 1
        obj.save()
