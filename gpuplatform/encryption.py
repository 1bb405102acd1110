"""Model fields that are encrypted at rest."""

from functools import cache
from typing import Any

from cryptography.fernet import Fernet, InvalidToken, MultiFernet
from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.db import models


@cache
def _cipher(keys: tuple[str, ...]) -> MultiFernet:
    if not keys:
        raise ImproperlyConfigured("There is no encryption key. Set GPUPLATFORM_ENCRYPTION_KEYS.")
    return MultiFernet([Fernet(key) for key in keys])


def encrypt(clear: bytes) -> bytes:
    return _cipher(tuple(settings.ENCRYPTION_KEYS)).encrypt(clear)


def decrypt(token: bytes) -> bytes:
    try:
        return _cipher(tuple(settings.ENCRYPTION_KEYS)).decrypt(token)
    except InvalidToken:
        raise ImproperlyConfigured(
            "Stored data was encrypted with a key that is not in GPUPLATFORM_ENCRYPTION_KEYS. Add that key."
        ) from None


class EncryptedTextField(models.TextField):  # type: ignore[type-arg]
    """Cannot be searched. Empty text is stored as it is."""

    def get_db_prep_save(self, value: Any, connection: Any) -> Any:
        if isinstance(value, str) and value:
            return encrypt(value.encode()).decode()
        return super().get_db_prep_save(value, connection)

    def from_db_value(self, value: str | None, expression: Any, connection: Any) -> str | None:
        return decrypt(value.encode()).decode() if value else value


class EncryptedBinaryField(models.BinaryField):  # type: ignore[type-arg]
    def get_db_prep_save(self, value: Any, connection: Any) -> Any:
        return super().get_db_prep_save(encrypt(value) if isinstance(value, bytes) else value, connection)

    def from_db_value(self, value: bytes | None, expression: Any, connection: Any) -> bytes | None:
        return None if value is None else decrypt(bytes(value))
