"""Reads environment variables. An empty number or flag counts as unset, and a wrong one is named."""

import os
from ipaddress import ip_address
from typing import Any

import environ
from django.core.exceptions import ImproperlyConfigured

TRUE_WORDS = ("true", "yes", "on", "1")
FALSE_WORDS = ("false", "no", "off", "0")


class Variables(environ.Env):  # type: ignore[misc]
    def get_value(self, var: str, cast: Any = None, default: Any = environ.Env.NOTSET, **options: Any) -> Any:
        text = os.environ.get(var, "")
        if not text.strip():
            if default is environ.Env.NOTSET:
                raise ImproperlyConfigured(f"Set {var}.")
            # Empty text can mean "off", where the default is not.
            return text if var in os.environ and cast not in (bool, int) else default
        if cast is bool and text.strip().lower() not in TRUE_WORDS + FALSE_WORDS:
            raise ImproperlyConfigured(f"{var} must be true or false.")
        if cast is int and not (text.strip().isdecimal() and int(text[:20]) <= 1_000_000):
            raise ImproperlyConfigured(f"{var} must be a whole number from 0 to 1000000.")
        # Not the library's own look-up, which reads a password that starts with $ as another variable's name.
        return self.parse_value(text, cast)


def listed(text: str) -> list[str]:
    return text.replace(",", " ").split()


def fernet_keys(text: str) -> list[str]:
    """`openssl` prints plain base64, and Fernet takes only its URL-safe alphabet."""
    return listed(text.replace("+", "-").replace("/", "_"))


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
