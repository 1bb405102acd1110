"""SkyPilot in a process of its own, with price catalogs in its HOME and no cloud account."""

import os
from pathlib import Path
from typing import Any

blocked: list[str] = []


def environment(home: Path | str) -> dict[str, str]:
    """For that process. It holds none of the developer's credentials."""
    return {
        "HOME": str(home),
        "PATH": os.defpath,
        "PYTHONPATH": str(Path(__file__).parents[2]),
        "SKYPILOT_DISABLE_USAGE_COLLECTION": "1",
        "SKYPILOT_DISABLE_LOCAL_API_SERVER": "1",
        "AWS_EC2_METADATA_DISABLED": "true",
    }


def close_the_network(event: str, _: object) -> None:
    """An audit hook."""
    if event in ("socket.connect", "socket.getaddrinfo", "socket.gethostbyname", "socket.sendto"):
        blocked.append(event)
        raise OSError("SkyPilot runs offline here.")


def use_default_accounts(without_aws_region: str = "") -> list[Any]:
    """Replaces only what asks a cloud who we are. Returns the clouds."""
    from sky import check, clouds
    from sky.catalog import aws_catalog, nebius_catalog

    enabled = [clouds.AWS(), clouds.GCP(), clouds.Azure(), clouds.Lambda(), clouds.Nebius()]
    check.get_cached_enabled_clouds_or_refresh = lambda *args, **options: enabled
    check.check_capability = None
    aws_catalog._fetch_and_apply_az_mapping = lambda rows: rows[rows["Region"] != without_aws_region]
    nebius_catalog._get_df = lambda: nebius_catalog._static_df
    return enabled
