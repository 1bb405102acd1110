from decimal import Decimal

from gpuplatform.core.hooks import Hooks, Startup
from jobs.catalog import orgfile
from jobs.catalog.models import Cluster
from jobs.catalog.placement import LOCAL

EXAMPLE_H100_RATE = Decimal("3.00")


def add_local_cluster(startup: Startup) -> None:
    """The first admin can run the example job at once, and see it cost something."""
    if startup.is_first and not Cluster.objects.filter(name=LOCAL).exists():
        cluster = Cluster.objects.create(name=LOCAL)
        cluster.gpu_types.create(accelerator="H100", usd_per_gpu_hour=EXAMPLE_H100_RATE)


hooks = Hooks(
    on_startup=[add_local_cluster],
    file_sections=[
        orgfile.CloudsSection,
        orgfile.ClustersSection,
        orgfile.ProvidersSection,
        orgfile.DatasetsSection,
    ],
)
