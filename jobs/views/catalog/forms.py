import re
from decimal import Decimal
from typing import Any

import yaml
from django import forms
from rest_framework import serializers

from gpuplatform.accounts.access import cost_owners_of
from gpuplatform.accounts.audit import audit, old_and_new
from gpuplatform.accounts.models import User
from gpuplatform.accounts.orgfile.checking import plain_data, without_blanks
from gpuplatform.core.money import plain
from gpuplatform.core.problems import Refusal
from gpuplatform.formats import textfiles, yamlfiles
from gpuplatform.web.forms import OptimisticLockMixin
from jobs.catalog.datasets import replica_address
from jobs.catalog.models import Cloud, Dataset
from jobs.catalog.orgfile import Discount, NamedPrices, typed
from jobs.catalog.placement import LOCAL, OTHER_CLOUDS
from jobs.catalog.sites import provider_names, site_clouds

SITE_FIELDS = ["routes", "uv_cache", "huggingface_cache", "inject"]


def code_box(rows: int, placeholder: str) -> forms.Textarea:
    return forms.Textarea({"rows": rows, "class": "code", "spellcheck": "false", "placeholder": placeholder})


class NamesField(forms.CharField):
    def prepare_value(self, value: Any) -> Any:
        return ", ".join(value) if isinstance(value, list) else value

    def clean(self, value: Any) -> list[str]:
        return re.findall(r"[^\s,]+", super().clean(value))


class YamlField(forms.CharField):
    def prepare_value(self, value: Any) -> Any:
        if not value:
            return ""
        return yaml.safe_dump(value) if isinstance(value, dict) else value

    def clean(self, value: Any) -> Any:
        try:
            document = yamlfiles.load(textfiles.normalise(super().clean(value)))
            if document.problems:
                raise Refusal(document.problems)
            return typed(plain_data(without_blanks(document.root))) if document.root else {}
        except Refusal as refusal:
            raise forms.ValidationError([f"Line {p.line}: {p.message}" for p in refusal.problems]) from None


def _read_as_in_a_file(field: serializers.Field[Any, Any, Any, Any], value: Any) -> Any:
    try:
        return field.run_validation(value)
    except serializers.ValidationError as error:
        detail: Any = error.detail
        if isinstance(detail, dict):
            detail = [f"{key}: {messages[0]}" for key, messages in detail.items()]
        raise forms.ValidationError(detail) from None


class DiscountField(forms.CharField):
    def prepare_value(self, value: Any) -> Any:
        return plain(value) if isinstance(value, Decimal) else value

    def clean(self, value: Any) -> Any:
        return _read_as_in_a_file(Discount(), super().clean(value) or "0")


class NamedPricesField(YamlField):
    def clean(self, value: Any) -> Any:
        return _read_as_in_a_file(NamedPrices(), super().clean(value))


class SiteForm(OptimisticLockMixin, forms.ModelForm):  # type: ignore[type-arg]
    routes = NamesField(
        label="Accelerators routed here",
        required=False,
        help_text="Such as H200, B200. Jobs that ask for one come here, unless they pin their cloud.",
    )
    inject = YamlField(
        label="Injected settings",
        required=False,
        strip=False,
        widget=code_box(8, "envs: {NCCL_IB_HCA: mlx5}\nresources: {network_tier: best}"),
        help_text="YAML: the envs, resources and SkyPilot config that its jobs always get. No secrets.",
    )

    def audit(self, by: User, **more: Any) -> None:
        """Record the saved values that differ from those before. `more` are those outside the site's row."""
        before = self.stored_values()
        saved = {name: getattr(self.instance, name) for name in self.initial} | more
        changed = {name: value for name, value in saved.items() if value != before[name]}
        action = f"{self.instance._meta.model_name}.save"
        audit(by, action, self.instance.name, **old_and_new(before, changed))


class CloudForm(SiteForm):
    discount_percent = DiscountField(
        label="Discount, in percent", required=False, help_text="Taken off the on-demand list prices."
    )
    usd_per_hour = NamedPricesField(
        label="Agreed prices",
        required=False,
        widget=code_box(4, "p5e.48xlarge: 34.00"),
        help_text="Dollars a node-hour on demand, by instance type. No discount is taken off these.",
    )
    regions = NamesField(
        required=False, help_text="The only ones to use, such as us-east-1, us-west-2. Default: all."
    )
    zone_ids = YamlField(
        required=False,
        widget=code_box(4, "us-east-1a: use1-az1"),
        help_text="The ids of your account's zones, for exact spot prices.",
    )

    class Meta:
        model = Cloud
        fields = ["discount_percent", "usd_per_hour", "regions", "storage_account", "zone_ids", *SITE_FIELDS]
        labels = {"uv_cache": "uv cache"}
        help_texts = {
            "storage_account": "The account that az:// addresses are in.",
            "huggingface_cache": "A bucket that every job here mounts, such as s3://models.",
        }

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        for field, cloud in (("storage_account", "azure"), ("zone_ids", "aws")):
            if self.instance.name != cloud:
                del self.fields[field]
        if self.instance.name in OTHER_CLOUDS:
            del self.fields["discount_percent"]


class ProvidersForm(OptimisticLockMixin, forms.Form):
    """The page draws the boxes itself, in a table."""

    provider = forms.Field(widget=forms.CheckboxSelectMultiple, required=False)

    def __init__(self, offered: list[str], stored: list[str], data: Any) -> None:
        super().__init__(data, initial={"provider": stored})
        self.offered = offered

    def clean_provider(self) -> list[str]:
        names = [name for name in self.offered if name in self.cleaned_data["provider"]]
        if not names:
            raise forms.ValidationError("Jobs need somewhere to run. Tick at least one provider.")
        return names


class DatasetForm(forms.ModelForm):  # type: ignore[type-arg]
    class Meta:
        model = Dataset
        fields = ["name"]


class ReplicaForm(forms.Form):
    site = forms.ChoiceField(label="Where", help_text="Jobs that run here will read this replica.")
    address = forms.CharField(
        max_length=500,
        help_text="A bucket (s3://, gs://, az://), volume://CLAIM or, on Slurm, a shared directory.",
    )
    cost_owner = forms.ChoiceField(required=False, help_text="Who pays for the copy job.")
    variables = forms.CharField(
        required=False,
        max_length=20_000,
        widget=code_box(3, "RCLONE_CONFIG_TARGET_ACCESS_KEY_ID=…\nRCLONE_CONFIG_TARGET_SECRET_ACCESS_KEY=…"),
        help_text="NAME=value for rclone's remotes SOURCE and TARGET, kept as the job's secrets. Without "
        "keys it uses the machine's own identity.",
    )

    def __init__(self, dataset: Dataset, user: User, data: Any = None) -> None:
        super().__init__(data)
        self.dataset = dataset
        providers = provider_names()
        taken = {replica.site for replica in dataset.replicas.all()}
        rest = [name for name in site_clouds() if name not in (*providers, *OTHER_CLOUDS, LOCAL)]
        choices = {
            "site": [name for name in providers + rest if name not in taken],
            "cost_owner": [owner.name for owner in cost_owners_of(user)],
        }
        for field, names in choices.items():
            self.fields[field].choices = [(name, name) for name in names]  # type: ignore[attr-defined]

    def clean_address(self) -> str:
        if "site" not in self.cleaned_data:
            return ""
        try:
            return replica_address(self.dataset, self.cleaned_data["site"], self.cleaned_data["address"])
        except ValueError as error:
            raise forms.ValidationError(str(error)) from None

    def clean_variables(self) -> dict[str, str]:
        variables = {}
        for number, line in enumerate(self.cleaned_data["variables"].splitlines(), 1):
            if setting := re.fullmatch(r"(?:export )?([A-Za-z_]\w*)\s*=\s*(['\"]?)(.+)\2", line.strip()):
                variables[setting[1]] = setting[3]
            elif line.strip():
                raise forms.ValidationError(f"Line {number} is not NAME=value.")
        return variables
