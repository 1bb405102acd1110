import re
from decimal import Decimal
from typing import Any

import yaml
from django import forms

from gpuplatform.accounts.access import cost_owners_of
from gpuplatform.accounts.models import User
from gpuplatform.accounts.orgfile.checking import plain_data, without_blanks
from gpuplatform.core.money import decimal_string
from gpuplatform.core.problems import Refusal
from gpuplatform.formats import textfiles, yamlfiles
from jobs.catalog.datasets import replica_address
from jobs.catalog.models import Cloud, Cluster, ClusterGpu, Dataset
from jobs.catalog.orgfile import typed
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


class SiteForm(forms.ModelForm):  # type: ignore[type-arg]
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


class CloudForm(SiteForm):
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
        fields = ["regions", "storage_account", "zone_ids", *SITE_FIELDS]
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


class ClusterForm(SiteForm):
    class Meta:
        model = Cluster
        fields = ["name", "infra", "provider", "kueue", *SITE_FIELDS]
        labels = {"uv_cache": "uv cache"}
        help_texts = {"uv_cache": "volume://CLAIM on Kubernetes, a shared directory on Slurm."}

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        # Providers, replicas and past costs refer to it by name.
        self.fields["name"].disabled = bool(self.instance.name)
        if self.instance.name == LOCAL:
            for field in ("infra", "kueue", "uv_cache", "huggingface_cache"):
                del self.fields[field]


class RateInput(forms.NumberInput):
    def format_value(self, value: Any) -> str | None:
        return decimal_string(value) if isinstance(value, Decimal) else super().format_value(value)


class RatesFormSet(forms.BaseInlineFormSet):  # type: ignore[type-arg]
    def clean(self) -> None:
        kept = [form.cleaned_data for form in self.forms if not form.cleaned_data.get("DELETE")]
        names = [row["accelerator"].upper() for row in kept if "accelerator" in row]
        if twice := {name for name in names if names.count(name) > 1}:
            raise forms.ValidationError(f"{', '.join(twice)} is listed twice. Keep one.")


Rates: Any = forms.inlineformset_factory(
    Cluster,
    ClusterGpu,
    formset=RatesFormSet,
    fields=["accelerator", "usd_per_gpu_hour", "count"],
    extra=3,
    widgets={
        "accelerator": forms.TextInput({"aria-label": "GPU type", "size": 10}),
        "usd_per_gpu_hour": RateInput({"aria-label": "USD per GPU-hour", "step": "any"}),
        "count": forms.NumberInput({"aria-label": "Number of GPUs"}),
    },
)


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
