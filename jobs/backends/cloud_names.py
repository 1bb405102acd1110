"""How SkyPilot names things on a cloud, for the code that cannot afford to import it."""

import hashlib
import re

from django.utils.http import int_to_base36


def shortened(name: str, max_length: int) -> str:
    """As SkyPilot's `make_cluster_name_on_cloud`, without the user's hash."""
    legal = re.sub("[._]", "-", name).lower()
    if len(legal) <= max_length:
        return legal
    digest = hashlib.md5(name.encode(), usedforsecurity=False).digest()
    return f"{legal[: max_length - 3].rstrip('-')}-{int_to_base36(int.from_bytes(digest))[:2]}"
