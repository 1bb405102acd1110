from django.contrib import admin

from gpuplatform.accounts.models import GroupRule


@admin.register(GroupRule)
class GroupRuleAdmin(admin.ModelAdmin):  # type: ignore[type-arg]
    list_display = ["group", "role", "team", "is_lead"]
    search_fields = ["group", "team__name"]
