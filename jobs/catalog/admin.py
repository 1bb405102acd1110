from django.contrib import admin

from jobs.catalog.forms import NamesField, SiteForm, YamlField, code_box
from jobs.catalog.models import Cloud


class CloudForm(SiteForm):
    regions = NamesField(required=False, help_text="Where jobs may run. Default: everywhere.")
    zone_ids = YamlField(
        required=False,
        widget=code_box(4, "us-east-1a: use1-az1"),
        help_text="AWS only: the ids of your account's zones, for exact spot prices.",
    )


@admin.register(Cloud)
class CloudAdmin(admin.ModelAdmin):  # type: ignore[type-arg]
    form = CloudForm
    fields = [
        "name",
        "regions",
        "routes",
        "uv_cache",
        "huggingface_cache",
        "inject",
        "storage_account",
        "zone_ids",
    ]
