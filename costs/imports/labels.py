"""The `labels` cell of a file of past jobs."""

import json
import re
from functools import lru_cache

from gpuplatform.formats.spelling import shown
from jobs.spec.labels import MAX_LABELS, MAX_VALUE_LENGTH, is_label_key, own_labels

_FIX = "Write them as project=atlas; stage=eval, or as a JSON object."


@lru_cache(maxsize=4096)
def read_labels(cell: str) -> dict[str, str]:
    """Raises ValueError."""
    if cell.startswith("{"):
        try:
            labels = json.loads(cell, parse_int=str, parse_float=str)
        except (ValueError, RecursionError):
            raise ValueError(f"labels {shown(cell)} is not valid JSON. {_FIX}") from None
    else:
        pairs = [part.partition("=") for part in re.split("[;,]", cell) if part.strip()]
        labels = {key.strip(): value if sign else None for key, sign, value in pairs}
    for key, value in labels.items():
        if not (is_label_key(key) and isinstance(value, str | bool)):
            raise ValueError(f"labels has {shown(key)}, which is no key with a value. {_FIX}")
        if len(str(value)) > MAX_VALUE_LENGTH:
            raise ValueError(f"The label {shown(key)} is over {MAX_VALUE_LENGTH} characters. Shorten it.")
    if len(labels) > MAX_LABELS:
        raise ValueError(f"A job may have {MAX_LABELS} labels. Keep fewer.")
    return own_labels(
        {key: value if isinstance(value, str) else json.dumps(value) for key, value in labels.items()}
    )
