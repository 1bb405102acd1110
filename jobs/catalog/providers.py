"""Choosing where jobs may run."""

from collections.abc import Iterable

from gpuplatform.formats.yamlfiles import nearest
from jobs.catalog.models import Provider
from jobs.catalog.placement import PRICED_CLOUDS
from jobs.catalog.sites import provider_names


def set_providers(names: Iterable[str]) -> bool:
    """Whether that changed anything."""
    wanted = list(dict.fromkeys(names))
    if wanted == provider_names():
        return False
    Provider.objects.all().delete()
    Provider.objects.bulk_create(Provider(name=name) for name in wanted)
    return True


def site_fault(name: str, known: Iterable[str]) -> str:
    meant = nearest(name, known)
    fix = (
        f"Did you mean '{meant}'?" if meant else f"Use {', '.join(PRICED_CLOUDS)}, local or a cluster's name."
    )
    return f"There is no cloud or cluster '{name[:100]}'. {fix}"
