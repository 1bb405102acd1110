"""Adding to SkyPilot's `config` without losing what another policy has put there."""

from collections.abc import Mapping
from typing import Any

# The key that says which item of a Kubernetes list is meant. Items of other lists are compared whole.
_IDENTITY = {"env": "name", "volumes": "name", "volumeMounts": "mountPath", "initContainers": "name"}


def merge_config(base: Mapping[str, Any], added: Mapping[str, Any]) -> dict[str, Any]:
    """Both together; `added` wins a clash. Adding the same again changes nothing."""
    merged = dict(base)
    for key, value in added.items():
        old = merged.get(key)
        if isinstance(old, Mapping) and isinstance(value, Mapping):
            merged[key] = merge_config(old, value)
        elif isinstance(old, list) and isinstance(value, list):
            merged[key] = _merge_lists(key, old, value)
        else:
            merged[key] = value
    return merged


def _merge_lists(key: str, old: list[Any], added: list[Any]) -> list[Any]:
    both_have_a_first = all(items and isinstance(items[0], Mapping) for items in (old, added))
    if key == "containers" and both_have_a_first:
        # The first is the job's own container, whether or not it is named.
        return [merge_config(old[0], added[0]), *_merge_lists("", old[1:], added[1:])]

    def identity(item: Any) -> Any:
        return item.get(_IDENTITY[key], item) if key in _IDENTITY and isinstance(item, Mapping) else item

    merged = list(old)
    for item in added:
        known = [identity(other) for other in merged]
        if identity(item) in known:
            merged[known.index(identity(item))] = item
        else:
            merged.append(item)
    return merged
