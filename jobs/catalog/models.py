from collections.abc import Collection
from decimal import Decimal

from django.core.exceptions import ValidationError
from django.core.validators import MaxValueValidator, MinValueValidator, RegexValidator
from django.db import models
from django.db.models.functions import Upper

from gpuplatform.accounts.names import clean_name
from jobs.catalog import validation
from jobs.catalog.injection import inject_error
from jobs.catalog.placement import CLOUDS, KUBERNETES, LOCAL, Offer, Placement
from jobs.spec.infra import Infra

NAME = RegexValidator(
    r"\A[A-Za-z0-9][A-Za-z0-9._-]*\Z", "Use letters, digits, dots, hyphens and underscores only."
)
MAX_GPUS = 1_000_000


def taken_name_error(row: models.Model, name: str) -> str | None:
    """Only a new row is checked, so that two older ones that differ in case can still be changed."""
    try:
        if row._state.adding and NAME.regex.match(name):  # type: ignore[union-attr]
            clean_name(row, name)
    except ValidationError as error:
        return error.messages[0]
    return None


class Provider(models.Model):
    """A cloud, a cluster or `local` where jobs may run. With no rows, that is `local` alone."""

    name = models.CharField(max_length=100, unique=True)

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        return self.name


class SiteSettings(models.Model):
    """What a cloud and a cluster both have."""

    name = models.CharField(max_length=100, unique=True, validators=[NAME])
    routes = models.JSONField(
        default=list, blank=True, help_text="Accelerators that go here unless a job pins its cloud."
    )
    uv_cache = models.CharField("uv cache", max_length=500, blank=True)
    huggingface_cache = models.CharField("Hugging Face cache", max_length=500, blank=True)
    inject = models.JSONField(
        "injected settings",
        default=dict,
        blank=True,
        help_text="The envs, resources and SkyPilot config that its jobs always get.",
    )

    class Meta:
        abstract = True
        ordering = ["name"]

    def __str__(self) -> str:
        return self.name

    @property
    def cloud(self) -> str:
        """As in a placement."""
        return self.name

    def clean(self) -> None:
        errors = {
            "routes": validation.names_error(self.routes, "[H200, B200]"),
            "uv_cache": validation.cache_error(self.uv_cache, self.cloud),
            "huggingface_cache": validation.cache_error(self.huggingface_cache, self.cloud),
            "inject": inject_error(self.inject),
            **self.own_errors(),
        }
        if any(errors.values()):
            raise ValidationError({field: error for field, error in errors.items() if error})

    def own_errors(self) -> dict[str, str | None]:
        return {}


class Cloud(SiteSettings):
    """Optional settings of a cloud. A cloud can be a provider without them."""

    regions = models.JSONField(default=list, blank=True, help_text="Where jobs may run. Default: everywhere.")
    storage_account = models.CharField(
        max_length=24,
        blank=True,
        validators=[RegexValidator(r"\A[a-z0-9]{3,24}\Z", "Use 3 to 24 lower-case letters and digits.")],
        help_text="Azure only: the account that az:// addresses are in.",
    )
    zone_ids = models.JSONField(
        default=dict, blank=True, help_text="AWS only: your account's zones, as us-east-1a: use1-az1."
    )
    discount_percent = models.DecimalField(max_digits=6, decimal_places=4, default=Decimal(0), blank=True)
    # By instance type, for one node. The amounts are text, as JSON has no exact numbers.
    usd_per_hour = models.JSONField(default=dict, blank=True)

    def own_errors(self) -> dict[str, str | None]:
        has_stray_account = self.storage_account and self.name != "azure"
        return {
            "name": None if self.name in CLOUDS else f"Name one of SkyPilot's clouds: {', '.join(CLOUDS)}.",
            "regions": validation.names_error(self.regions, "[us-east-1, us-west-2]")
            or self._new_region_error(),
            "storage_account": "Only azure has one." if has_stray_account else None,
            "zone_ids": validation.zone_ids_error(self.name, self.zone_ids),
            "discount_percent": validation.discount_error(self.name, self.discount_percent),
            "usd_per_hour": self._new_instance_type_error(),
        }

    def instance_types_error(self, names: Collection[str]) -> str | None:
        listed = Machine.listed.filter(cloud=self.name).values_list("instance_type", flat=True).distinct()
        return validation.instance_types_error(self.name, names, set(listed)) if names else None

    def _new_instance_type_error(self) -> str | None:
        """Like a region, a stored type that has since left the catalog blocks no change."""
        stored = Cloud.objects.filter(name=self.name).values_list("usd_per_hour", flat=True).first() or {}
        return self.instance_types_error([name for name in self.usd_per_hour if name not in stored])

    def listed_regions(self) -> set[str]:
        return set(Machine.objects.filter(cloud=self.name).values_list("region", flat=True).distinct())

    def _new_region_error(self) -> str | None:
        """A stored region that has since left the catalog blocks no change."""
        stored = Cloud.objects.filter(name=self.name).values_list("regions", flat=True).first() or []
        added = [region for region in self.regions if region not in stored]
        return validation.regions_error(self.name, added, self.listed_regions())


class Cluster(SiteSettings):
    """Machines of our own: Kubernetes, Slurm, or the local runner."""

    infra = models.CharField(
        max_length=200, blank=True, help_text="SkyPilot's name: k8s/CONTEXT or slurm/NAME."
    )
    provider = models.CharField(
        max_length=100, blank=True, help_text="Who is paid. Default: the cluster's name."
    )
    kueue = models.BooleanField(default=False, help_text="Its jobs wait in their team's Kueue queue.")

    @property
    def cloud(self) -> str:
        return LOCAL if self.name == LOCAL else Infra.parse(self.infra).cloud or ""

    def clean(self) -> None:
        self.infra = str(Infra.parse(self.infra))
        super().clean()

    def own_errors(self) -> dict[str, str | None]:
        infra_error = validation.infra_error(self.name, self.infra)
        if twin := Cluster.objects.filter(infra=self.infra).exclude(pk=self.pk).exclude(infra="").first():
            infra_error = f"{twin} is on {self.infra} already."
        return {
            "name": validation.cluster_name_error(self.name) or taken_name_error(self, self.name),
            "infra": infra_error,
            "kueue": "Kueue needs a k8s/ cluster." if self.kueue and self.cloud != KUBERNETES else None,
        }

    def check_is_kubernetes(self) -> None:
        if self.cloud != KUBERNETES:
            raise ValidationError(
                f"{self} is no Kubernetes cluster, so this would have no effect. Leave it out."
            )


class ClusterGpu(models.Model):
    """One GPU type of a cluster."""

    cluster = models.ForeignKey(Cluster, models.CASCADE, related_name="gpu_types")
    accelerator = models.CharField(max_length=60, validators=[NAME])
    usd_per_gpu_hour = models.DecimalField(
        "USD per GPU-hour",
        max_digits=14,
        decimal_places=6,
        null=True,
        blank=True,
        validators=[MinValueValidator(Decimal(0)), MaxValueValidator(Decimal(10_000))],
    )
    count = models.PositiveIntegerField(
        null=True,
        blank=True,
        validators=[MaxValueValidator(MAX_GPUS)],
        help_text="Default: the sum of the quotas.",
    )

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["cluster", "accelerator"], name="one_rate_per_gpu_type")
        ]

    def __str__(self) -> str:
        return f"{self.accelerator} on {self.cluster}"


class PriceList(models.Model):
    """How the loading of one cloud's prices stands."""

    cloud = models.CharField(max_length=20, primary_key=True)
    loaded_at = models.DateTimeField(null=True)
    machines = models.PositiveIntegerField(default=0)
    tried_at = models.DateTimeField(null=True)
    error = models.TextField(blank=True)  # of the last try

    def __str__(self) -> str:
        return f"prices of {self.cloud}"


class WithListPrice(models.Manager["Machine"]):
    def get_queryset(self) -> models.QuerySet["Machine"]:
        return super().get_queryset().exclude(usd_per_hour=None, spot_usd_per_hour=None)


class Machine(models.Model):
    """One node that a cloud rents out in one zone, GPUs and host together. No price: not offered that way.

    Its columns hold list prices. `price` and `offer` need a row from `jobs.catalog.agreed.priced_machines`.
    """

    cloud = models.CharField(max_length=20)
    region = models.CharField(max_length=100)
    zone = models.CharField(max_length=100, blank=True)
    instance_type = models.CharField(max_length=100, blank=True)  # a TPU has none
    accelerator = models.CharField(max_length=60, blank=True)
    gpus = models.DecimalField(max_digits=12, decimal_places=4)
    cpus = models.FloatField(null=True)
    memory_gb = models.FloatField(null=True)
    # Where the host's size is a choice: the CPUs of a job that names none. Else 0.
    default_cpus = models.PositiveSmallIntegerField(default=0)
    by_name_only = models.BooleanField(default=False)  # a CPU machine outside the general-purpose families
    usd_per_hour = models.DecimalField(max_digits=14, decimal_places=6, null=True)
    spot_usd_per_hour = models.DecimalField(max_digits=14, decimal_places=6, null=True)
    # In the region's dearest zone. SkyPilot picks the zone, so this is what a cap is held against.
    dearest_usd_per_hour = models.DecimalField(max_digits=14, decimal_places=6, null=True)
    dearest_spot_usd_per_hour = models.DecimalField(max_digits=14, decimal_places=6, null=True)
    on_demand_usd_per_hour: Decimal | None
    dearest_on_demand_usd_per_hour: Decimal | None

    objects = WithListPrice()
    listed = models.Manager["Machine"]()  # with those that only an agreed price can put on offer

    class Meta:
        indexes = [
            models.Index(
                Upper("accelerator"), "gpus", condition=models.Q(by_name_only=False), name="machine_by_gpu"
            ),
            models.Index(Upper("instance_type"), name="machine_by_type"),
        ]

    def __str__(self) -> str:
        return f"{self.instance_type or self.accelerator} in {self.cloud} {self.zone or self.region}"

    def price(self, spot: bool) -> Decimal | None:
        return self.spot_usd_per_hour if spot else self.on_demand_usd_per_hour

    def is_agreed(self, spot: bool) -> bool:
        return not spot and self.on_demand_usd_per_hour != self.usd_per_hour

    def placement(self, zone: str, nodes: int, spot: bool) -> Placement:
        return Placement(
            self.cloud, self.region, zone, self.instance_type, nodes, self.accelerator, self.gpus, spot
        )

    def offer(self, placement: Placement) -> Offer:
        """The price of as many of this machine as the placement has nodes."""
        price, on_demand, nodes = self.price(placement.spot), self.on_demand_usd_per_hour, placement.nodes
        dearest = self.dearest_spot_usd_per_hour if placement.spot else self.dearest_on_demand_usd_per_hour
        is_agreed = self.is_agreed(placement.spot)
        return Offer(
            placement,
            provider=self.cloud,
            usd_per_hour=price and price * nodes,
            on_demand_usd_per_hour=on_demand and on_demand * nodes,
            is_agreed=is_agreed,
            list_usd_per_hour=self.usd_per_hour * nodes if is_agreed and self.usd_per_hour else None,
            cpus=self.cpus,
            memory_gb=self.memory_gb,
            dearest_usd_per_hour=dearest and dearest * nodes,
        )


class Dataset(models.Model):
    name = models.CharField(max_length=100, unique=True, validators=[NAME])

    class Meta:
        ordering = ["name"]
        indexes = [models.Index(Upper("name"), name="dataset_name_iexact")]

    def __str__(self) -> str:
        return self.name

    def clean(self) -> None:
        if error := taken_name_error(self, self.name):
            raise ValidationError({"name": error})


class Replica(models.Model):
    """A whole copy of a dataset, which jobs at one site read."""

    dataset = models.ForeignKey(Dataset, models.CASCADE, related_name="replicas")
    site = models.CharField(max_length=100)
    address = models.CharField(max_length=500)
    verified_at = models.DateTimeField(null=True)  # by a copy job; None where an admin vouched for it

    class Meta:
        ordering = ["id"]
        constraints = [models.UniqueConstraint(fields=["dataset", "site"], name="one_replica_per_site")]
        indexes = [models.Index(fields=["address"], name="replica_by_address")]

    def __str__(self) -> str:
        return f"{self.dataset} at {self.site}"


class Copy(models.Model):
    """A job that makes a replica. The row goes once the replica is registered."""

    dataset = models.ForeignKey(Dataset, models.CASCADE, related_name="copies")
    site = models.CharField(max_length=100)
    address = models.CharField(max_length=500)
    job = models.OneToOneField("jobs.Job", models.CASCADE, related_name="+")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["dataset", "site"], name="one_copy_per_site")]

    def __str__(self) -> str:
        return f"copy of {self.dataset} to {self.site}"


class Workspace(models.Model):
    """One of the SkyPilot server's workspaces, as last read."""

    key = models.TextField(primary_key=True)  # It stays when the workspace is renamed.
    name = models.TextField()
    is_open = models.BooleanField()  # Our account may launch there.
    limits = models.JSONField()  # See `jobs.catalog.workspaces`.

    def __str__(self) -> str:
        return self.name
