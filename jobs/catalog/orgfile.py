"""The `clouds`, `clusters`, `providers` and `datasets` keys of the organisation file."""

import re
from collections.abc import Mapping
from decimal import Decimal
from typing import Any

from django.core.exceptions import ValidationError
from rest_framework import serializers

from gpuplatform.accounts.orgfile.checking import Unquoted
from gpuplatform.accounts.orgfile.fields import Dollars
from gpuplatform.accounts.orgfile.section import Run, Section
from gpuplatform.core.money import decimal_string, plain
from gpuplatform.formats.spelling import as_keyword, nearest, shown
from jobs.catalog.datasets import replica_address
from jobs.catalog.models import MAX_GPUS, NAME, Cloud, Cluster, ClusterGpu, Dataset, Replica, SiteSettings
from jobs.catalog.placement import PRICED_CLOUDS
from jobs.catalog.sites import provider_names, set_providers, site_clouds
from jobs.catalog.validation import SHORT_NAME

CACHE_COLUMNS = {"uv": "uv_cache", "huggingface": "huggingface_cache"}
INSTANCE_TYPE = re.compile(r"[A-Za-z0-9][\w.:$+-]{0,99}", re.ASCII)


class Caches(serializers.Field[Any, Any, Any, Any]):
    """One place that holds both caches, or a place for each."""

    def to_internal_value(self, data: Any) -> dict[str, str]:
        if isinstance(data, str):
            data = {name: f"{data.rstrip('/')}/{name}" for name in CACHE_COLUMNS}
        if not isinstance(data, dict) or not all(
            name in CACHE_COLUMNS and isinstance(place, str) for name, place in data.items()
        ):
            raise serializers.ValidationError("Give one address, or {uv: ADDRESS, huggingface: ADDRESS}.")
        return {column: str(data.get(name, "")) for name, column in CACHE_COLUMNS.items()}


def typed(data: Any, key: str = "") -> Any:
    """Kubernetes tells `true` and `8080` from text. A variable's value is always text."""
    if isinstance(data, dict):
        text_only = key in ("envs", "labels", "annotations", "nodeSelector")
        return {name: typed(value, "value" if text_only else name) for name, value in data.items()}
    if isinstance(data, list):
        return [typed(item) for item in data]
    if isinstance(data, Unquoted) and key != "value":
        if data.lower() in ("true", "false"):
            return data.lower() == "true"
        if re.fullmatch(r"-?(0|[1-9]\d{0,17})", data):
            return int(data)
    return str(data)


class Injected(serializers.Field[Any, Any, Any, Any]):
    def to_internal_value(self, data: Any) -> Any:
        return typed(data)


class Discount(serializers.Field[Any, Any, Any, Any]):
    def to_internal_value(self, data: Any) -> Decimal:
        text = as_keyword(str(data)).removesuffix("%").strip()
        if not re.fullmatch(r"[0-9]{1,2}(\.[0-9]{1,4})?", text):
            fix = "Give a percentage from 0 to under 100, such as 20 or 12.5."
            raise serializers.ValidationError(f"{shown(str(data))} is no discount. {fix}")
        return Decimal(text)


class NamedPrices(serializers.DictField):
    """Dollars for an hour of one node, by instance type."""

    child = Dollars(max_value=100_000)
    default_error_messages = {
        "not_a_dict": "Give each instance type and its price, such as p5.48xlarge: 34.00."
    }

    def to_internal_value(self, data: Any) -> dict[str, str]:
        prices: dict[str, str] = {}
        seen = set()
        for name, usd in super().to_internal_value(data).items():
            if not INSTANCE_TYPE.fullmatch(name):
                raise serializers.ValidationError(f"{shown(name)} is no instance type, such as p5.48xlarge.")
            if name.lower() in seen:
                raise serializers.ValidationError(f"{name} has two prices. Keep one.")
            seen.add(name.lower())
            prices[name] = decimal_string(usd)
        return prices


class SiteItem(serializers.Serializer[Any]):
    name = serializers.CharField(max_length=100)
    routes = serializers.ListField(child=serializers.CharField(), required=False)
    caches = Caches(required=False)
    inject = Injected(required=False)


class CloudItem(SiteItem):
    regions = serializers.ListField(child=serializers.CharField(), required=False)
    storage_account = serializers.CharField(required=False, allow_blank=True)
    zone_ids = serializers.DictField(child=serializers.CharField(), required=False)
    discount_percent = Discount(required=False)
    usd_per_hour = NamedPrices(required=False)


class ClusterItem(SiteItem):
    infra = serializers.CharField(required=False)
    provider = serializers.CharField(required=False, allow_blank=True)
    kueue = serializers.BooleanField(required=False)
    usd_per_gpu_hour = serializers.DictField(child=Dollars(max_value=10_000), required=False)
    gpus = serializers.DictField(
        child=serializers.IntegerField(min_value=0, max_value=MAX_GPUS), required=False
    )


def _save_site(model: type[SiteSettings], item: Mapping[str, Any], run: Run) -> SiteSettings | None:
    name = item["name"]
    label = f"{model._meta.verbose_name} {name}"
    if not run.once(label.capitalize(), "name"):
        return None
    values = {key: value for key, value in item.items() if key not in ("name", "caches")}
    values |= item.get("caches", {})
    site = model._default_manager.filter(name=name).first() or model(name=name)
    for column, value in values.items():
        setattr(site, column, value)
    try:
        site.full_clean()
    except ValidationError as error:
        errors = error.message_dict.items()
        by_key = {"caches" if column in CACHE_COLUMNS.values() else column: text for column, text in errors}
        for key, messages in by_key.items():
            run.problem(" ".join(messages), key)
        run.rejected.add(name)
        return None
    return run.upsert(model, label, {"name": name}, **{column: getattr(site, column) for column in values})


def unchecked_types_note(cloud: Cloud) -> str:
    return f"No prices are loaded for {cloud}, so the spelling of its instance types could not be checked."


class CloudsSection(Section):
    key = "clouds"
    field = CloudItem()
    many = True

    def apply(self, value: dict[str, Any], run: Run) -> None:
        cloud = _save_site(Cloud, {**value, "name": as_keyword(value["name"]).lower()}, run)
        if isinstance(cloud, Cloud) and value.get("usd_per_hour") and not cloud.listed_regions():
            run.notes.append(unchecked_types_note(cloud))


class ClustersSection(Section):
    key = "clusters"
    field = ClusterItem()
    many = True

    def apply(self, value: dict[str, Any], run: Run) -> None:
        by_gpu = {key: value.pop(key) for key in ("usd_per_gpu_hour", "gpus") if key in value}
        cluster = _save_site(Cluster, value, run)
        if isinstance(cluster, Cluster):
            for key, given in by_gpu.items():
                _set_by_gpu(cluster, key, given, run)


def _set_by_gpu(cluster: Cluster, key: str, given: Mapping[str, Any], run: Run) -> None:
    """A mapping that is given is the whole mapping."""
    column = "count" if key == "gpus" else key
    rows = {row.accelerator.upper(): row for row in cluster.gpu_types.all()}
    for name, value in given.items():
        if not SHORT_NAME.fullmatch(name):
            run.problem("Name one GPU type here, such as H100.", key, name)
        elif run.once(f"{name.upper()} in {key} of {cluster}", key, name):
            spelling = rows.pop(name.upper()).accelerator if name.upper() in rows else name
            lookup = {"cluster": cluster, "accelerator": spelling}
            run.upsert(ClusterGpu, f"{spelling} on {cluster}", lookup, **{column: value})
    for row in rows.values():
        old = getattr(row, column)
        if row.count is not None and row.usd_per_gpu_hour is not None:
            run.update(row, str(row), **{column: None})
        elif old is not None:
            run.changed(f"Removed {row} ({key}: {plain(Decimal(old))}).")
            row.delete()


def known_site(name: str, run: Run, *at: str | int) -> str | None:
    """The site's name as we spell it."""
    sites = site_clouds()
    spelling = name if name in sites else {site.lower(): site for site in sites}.get(as_keyword(name).lower())
    if spelling is None and name not in run.rejected:
        fix = f"Use {', '.join(PRICED_CLOUDS)}, local or a cluster's name."
        if meant := nearest(name, sites):
            fix = f"Did you mean '{meant}'?"
        run.problem(f"There is no cloud or cluster '{name[:100]}'. {fix}", *at, code="unknown_name")
    return spelling


class ProvidersSection(Section):
    key = "providers"
    field = serializers.ListField(
        child=serializers.CharField(max_length=100),
        allow_empty=False,
        error_messages={"empty": "Name at least one cloud or cluster, or local."},
    )

    def apply(self, value: list[str], run: Run) -> None:
        names = [site for index, name in enumerate(value) if (site := known_site(name, run, index))]
        old = ", ".join(provider_names())
        if set_providers(names):
            run.changed(f"Changed the providers from {old} to {', '.join(provider_names())}.")


class DatasetItem(serializers.Serializer[Any]):
    name = serializers.CharField(max_length=100, validators=[NAME])
    replicas = serializers.DictField(child=serializers.CharField(max_length=500), required=False)


class DatasetsSection(Section):
    """Replicas that the file leaves out stay, since a copy job may have made them."""

    key = "datasets"
    field = DatasetItem()
    many = True

    def apply(self, value: dict[str, Any], run: Run) -> None:
        name = value["name"]
        if not run.once(f"Dataset {name}", "name"):
            return
        if not Dataset.objects.filter(name=name).exists():
            with run.reporting("name"):
                Dataset(name=name).clean()
        dataset = run.upsert(Dataset, f"dataset {name}", {"name": name})
        for written, text in value.get("replicas", {}).items():
            if (site := known_site(written, run, "replicas", written)) is None:
                continue
            try:
                address = replica_address(dataset, site, text)
            except ValueError as error:
                run.problem(str(error), "replicas", written)
                continue
            dataset.replicas.filter(site=site).exclude(address=address).update(verified_at=None)
            run.upsert(
                Replica, f"replica of {name} at {site}", {"dataset": dataset, "site": site}, address=address
            )
