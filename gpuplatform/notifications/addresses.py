"""What a channel's address and secret may be. Nothing here looks a name up: that is checked at each send."""

import base64
import ipaddress
import secrets
import socket
from contextlib import suppress
from urllib.parse import urlsplit

import requests
from django.conf import settings
from django.core.exceptions import ValidationError
from requests_hardened.ip_filter import InvalidIPAddress, filter_host

MAX_URL_LENGTH = 2000
SECRET_PREFIX = "whsec_"
STANDARD_SECRET_BYTES = 24
SHORT_SECRET = f"is under the {STANDARD_SECRET_BYTES} bytes that Standard Webhooks asks for. Replace it."
PRIVATE = (
    "This is a private, loopback or link-local address. An admin can allow those with WEBHOOK_ALLOW_PRIVATE."
)


def validate_url(url: str) -> None:
    host = _host_of(url)
    if not host:
        raise ValidationError("Write a whole address, such as https://hooks.example.com/gpu.", "invalid_url")
    if not settings.WEBHOOK_ALLOW_PRIVATE and _is_plainly_private(host):
        raise ValidationError(PRIVATE, "private_address")


def _host_of(url: str) -> str | None:
    """As the sender will read it."""
    if not url.isprintable() or " " in url or "\\" in url:
        return None
    try:
        parts = urlsplit(requests.Request("POST", url).prepare().url or "")
        host = parts.hostname or ""
        host.encode("idna")  # refuses an empty or overlong label
    except (requests.RequestException, ValueError):
        return None
    well_spelt = ":" in host or host.replace("-", "").replace("_", "").replace(".", "").isalnum()
    return host if parts.scheme in ("http", "https") and well_spelt else None


def _is_plainly_private(host: str) -> bool:
    host = host.rstrip(".")
    if host.rpartition(".")[2] == "localhost":
        return True
    with suppress(OSError):
        host = socket.inet_ntoa(socket.inet_aton(host))  # 127.1 and 0x7f000001 are addresses too
    try:
        filter_host(str(ipaddress.ip_address(host.partition("%")[0])), 0, allow_loopback=False)
    except InvalidIPAddress:
        return True
    except (ValueError, requests.ConnectionError):  # a name, or IPv6 on a machine without it
        return False
    return False


def new_secret() -> str:
    return SECRET_PREFIX + base64.b64encode(secrets.token_bytes(32)).decode()


def _key_of(secret: str) -> bytes:
    encoded = secret.removeprefix(SECRET_PREFIX)
    try:
        return base64.b64decode(encoded + "=" * (-len(encoded) % 4), validate=True)
    except ValueError:
        return b""


def is_short(secret: str) -> bool:
    """Such a secret is warned of and not refused, as its receiver may be hard to change."""
    return len(_key_of(secret)) < STANDARD_SECRET_BYTES


def validate_secret(secret: str) -> None:
    if not secret.startswith(SECRET_PREFIX) or not 16 <= len(_key_of(secret)) <= 64:
        raise ValidationError(
            f"A secret is {SECRET_PREFIX} and then 24 to 64 bytes in base64. Leave it out to have one made.",
            "invalid_secret",
        )
