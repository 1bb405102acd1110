"""What production refuses. A message names the variable and the fix, and never the value."""

from collections.abc import Iterator, Mapping
from ipaddress import ip_network
from urllib.parse import urlsplit

from cryptography.fernet import Fernet

from gpuplatform.settings.variables import TRUE_WORDS, fernet_keys, is_loopback, listed

RANDOM = "Use what `openssl rand -hex 32` prints."


def unsafe_settings(variables: Mapping[str, str]) -> list[str]:
    return [*_addresses(variables), *_keys(variables), *_outside_servers(variables)]


def _addresses(variables: Mapping[str, str]) -> Iterator[str]:
    if not variables.get("GPUPLATFORM_URL", "").lower().startswith("https://"):
        yield "GPUPLATFORM_URL must be the https:// address of a proxy with TLS, like https://gpu.example.com."
    if variables.get("GPUPLATFORM_PROXY_COUNT", "").strip() == "0":
        yield "GPUPLATFORM_PROXY_COUNT is 0, so all users share one sign-in limit. Count your proxies."
    other_hosts = listed(variables.get("GPUPLATFORM_OTHER_HOSTS", ""))
    if any("*" in host or host.startswith(".") for host in other_hosts):
        yield "GPUPLATFORM_OTHER_HOSTS holds a wildcard. List whole host names."
    if not all(map(_is_narrow_network, listed(variables.get("GPUPLATFORM_POLICY_OPEN_TO", "")))):
        yield (
            "GPUPLATFORM_POLICY_OPEN_TO lets its callers act as any user. List only the SkyPilot server's "
            "address or network, like 10.0.4.0/24."
        )


def _keys(variables: Mapping[str, str]) -> Iterator[str]:
    if _is_guessable(variables.get("GPUPLATFORM_SECRET_KEY", ""), 50):
        yield f"GPUPLATFORM_SECRET_KEY needs at least 50 random characters. {RANDOM}"
    if any(_is_guessable(key, 50) for key in listed(variables.get("GPUPLATFORM_OLD_SECRET_KEYS", ""))):
        yield "GPUPLATFORM_OLD_SECRET_KEYS holds a key that can be guessed. Remove that key."
    keys = fernet_keys(variables.get("GPUPLATFORM_ENCRYPTION_KEYS", ""))
    # Only the first encrypts. A weak one may follow it, until its data has been moved.
    if not keys or not all(map(_is_encryption_key, keys)) or _is_guessable(keys[0], 44):
        yield "GPUPLATFORM_ENCRYPTION_KEYS must list keys such as `openssl rand -base64 32` prints."
    for name in ("GPUPLATFORM_POLICY_TOKEN", "GPUPLATFORM_METRICS_TOKEN"):
        if variables.get(name) and _is_guessable(variables[name], 32):
            yield f"{name} needs at least 32 random characters. {RANDOM}"


def _outside_servers(variables: Mapping[str, str]) -> Iterator[str]:
    if not variables.get("DATABASE_URL"):
        yield "DATABASE_URL is not set. Set it to postgres://USER:PASSWORD@HOST/DATABASE, or start `up`."
    if not variables.get("REDIS_URL"):
        yield "REDIS_URL is not set. Set it to redis://HOST:6379/0, or start `up`."
    issuer = urlsplit(variables.get("OIDC_ISSUER", ""))
    if issuer.geturl() and issuer.scheme != "https" and not is_loopback(issuer.hostname or ""):
        yield "OIDC_ISSUER would carry sign-ins in clear. Use the provider's https:// address."
    tls_flags = [variables.get(name, "") for name in ("EMAIL_USE_TLS", "EMAIL_USE_SSL")]
    has_tls = any(flag.strip().lower() in TRUE_WORDS for flag in tls_flags)
    is_private = has_tls or is_loopback(variables.get("EMAIL_HOST", ""))
    if variables.get("EMAIL_HOST_PASSWORD") and not is_private:
        yield "EMAIL_HOST_PASSWORD would be sent in clear. Set EMAIL_USE_TLS=true, or EMAIL_USE_SSL=true."


def _is_guessable(secret: str, length: int) -> bool:
    return len(secret) < length or len(set(secret)) < 10 or secret.startswith("django-insecure-")


def _is_encryption_key(key: str) -> bool:
    try:
        Fernet(key)
    except ValueError:
        return False
    return True


def _is_narrow_network(text: str) -> bool:
    try:
        return ip_network(text).prefixlen >= 8
    except ValueError:
        return False
