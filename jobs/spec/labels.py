"""Labels that are legal on Kubernetes, GCP and AWS alike. No two texts share one.

search            search                 legal as it is
search/ranking    search__ranking        legal parts between slashes
R&D               x____52_26_44          anything else, with its odd bytes in hex
(over 63)         h___its-start-HASH     found again only among known texts
"""

import hashlib
import re
from collections.abc import Iterable, Mapping

from jobs.spec.model import COST_OWNER_LABEL, RESERVED_LABEL

MAX_LABELS = 50  # AWS takes no more tags
MAX_KEY_LENGTH, MAX_VALUE_LENGTH = 100, 256
MAX_LENGTH = 63
_PART = re.compile(r"(?!.*__)[a-z0-9]([a-z0-9_-]*[a-z0-9])?")
_UNSTORABLE = re.compile(r"[\x00-\x1f\x7f\ud800-\udfff]")
_ESCAPED, _HASHED = "x___", "h___"


def encode_label(text: str) -> str:
    if all(_PART.fullmatch(part) for part in text.split("/")):
        label = text.replace("/", "__")
    else:
        label = _ESCAPED + re.sub("[^a-z0-9]", lambda odd: "_" + odd[0].encode().hex("_"), text)
    if text and len(label) <= MAX_LENGTH:
        return label
    start = re.sub("[^a-z0-9]+", "-", text.lower())[:26]
    return f"{_HASHED}{start}-{hashlib.sha256(text.encode()).hexdigest()[:32]}"


def decode_label(label: str, known: Iterable[str] = ()) -> str:
    """The text behind a label. One that we did not write, or a hash of nothing in `known`, stays as it is."""
    if label.startswith(_HASHED):
        return next((text for text in ("", *known) if encode_label(text) == label), label)
    if label.startswith(_ESCAPED):
        body = label.removeprefix(_ESCAPED).encode()
        raw = re.sub(b"_([0-9a-f]{2})", lambda odd: bytes([int(odd[1], 16)]), body)
        text = raw.decode(errors="replace")
    else:
        text = label.replace("__", "/")
    return text if encode_label(text) == label else label


def is_label_key(key: str) -> bool:
    """Whether a report can ask for it. There a comma parts two groups, and `=` a key from its value."""
    return 0 < len(key) <= MAX_KEY_LENGTH and key.isprintable() and "," not in key and "=" not in key


def own_labels(labels: Mapping[str, object]) -> dict[str, str]:
    """Those to store for reports. They may have passed no policy, and none may keep its job from the bill."""
    own = {}
    for key, value in labels.items():
        text = _UNSTORABLE.sub(" ", str(value)[:MAX_VALUE_LENGTH]).strip()
        if text and is_label_key(key) and key != COST_OWNER_LABEL and not RESERVED_LABEL.match(key):
            own[key] = text
    return dict(sorted(own.items())[:MAX_LABELS])


def to_labels(labels: Mapping[str, str]) -> dict[str, str]:
    """A spec's labels for SkyPilot's `resources.labels`."""
    return {encode_label(key): encode_label(value) for key, value in labels.items()}
