"""Every value that is encrypted at rest, and moving them all to the first key."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from cryptography.fernet import Fernet, InvalidToken
from django.apps import apps
from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.db import models
from django.db.models.functions import Cast

from gpuplatform.core.progress import progress_bar
from gpuplatform.encryption import EncryptedBinaryField, EncryptedTextField, decrypt, encrypt


@dataclass
class RotationCounts:
    rewritten: int = 0
    current: int = 0
    unreadable: int = 0


@dataclass(frozen=True)
class EncryptedColumn:
    model: type[models.Model]
    name: str
    is_text: bool

    def __str__(self) -> str:
        return f"{self.model._meta.label}.{self.name}"

    def ciphertexts(self) -> models.QuerySet[Any, tuple[Any, Any]]:
        """The primary key and the ciphertext of each row that has one."""
        rows = self.model._base_manager.filter(**{f"{self.name}__isnull": False})
        if self.is_text:
            rows = rows.exclude(**{self.name: ""})
        as_stored = Cast(self.name, models.TextField() if self.is_text else models.BinaryField())
        return rows.order_by("pk").values_list("pk", as_stored)

    def in_batches(self) -> Iterator[tuple[Any, Any]]:
        size = 200 if self.is_text else 2  # an attached file may be many megabytes
        batch = list(self.ciphertexts()[:size])
        while batch:
            yield from batch
            batch = list(self.ciphertexts().filter(pk__gt=batch[-1][0])[:size])

    def replace(self, pk: Any, stored: Any, clear: bytes) -> None:
        """Unless someone has saved another value since it was read."""
        unchanged = self.model._base_manager.filter(pk=pk, **{self.name: stored})
        unchanged.update(**{self.name: clear.decode() if self.is_text else clear})


def encrypted_columns() -> list[EncryptedColumn]:
    return [
        EncryptedColumn(model, field.name, isinstance(field, EncryptedTextField))
        for model in apps.get_models()
        for field in model._meta.local_concrete_fields
        if isinstance(field, EncryptedTextField | EncryptedBinaryField)
    ]


def malformed_keys_fault() -> str | None:
    try:
        encrypt(b"")
    except (ValueError, ImproperlyConfigured):
        return "GPUPLATFORM_ENCRYPTION_KEYS must list keys such as `openssl rand -base64 32` prints."
    return None


def wrong_keys_fault() -> str | None:
    """Tries each column's oldest and newest value, which is quick at any size."""
    for column in encrypted_columns():
        for _, stored in filter(None, (column.ciphertexts().first(), column.ciphertexts().last())):
            if _decrypt_or_none(stored) is None:
                return (
                    f"{column} was encrypted with a key that is not in GPUPLATFORM_ENCRYPTION_KEYS. Add that "
                    "key; under `up` it is in keys.json of the home that made the data."
                )
    return None


def rotate(column: EncryptedColumn, discard_unreadable: bool = False) -> RotationCounts:
    """Each row commits by itself, so that this can run beside the platform, and be interrupted."""
    first_key = Fernet(settings.ENCRYPTION_KEYS[0])
    counts = RotationCounts()
    for pk, stored in progress_bar(column.in_batches(), desc=str(column), total=column.ciphertexts().count()):
        if _is_encrypted_with(first_key, stored):
            counts.current += 1
            continue
        clear = _decrypt_or_none(stored)
        if clear is not None:
            column.replace(pk, stored, clear)
            counts.rewritten += 1
        else:
            counts.unreadable += 1
            if discard_unreadable:
                column.replace(pk, stored, b"")
    return counts


def _token(stored: str | bytes) -> bytes:
    return stored.encode() if isinstance(stored, str) else bytes(stored)


def _is_encrypted_with(key: Fernet, stored: str | bytes) -> bool:
    try:
        key.decrypt(_token(stored))
    except InvalidToken:
        return False
    return True


def _decrypt_or_none(stored: str | bytes) -> bytes | None:
    try:
        return decrypt(_token(stored))
    except ImproperlyConfigured:
        return None
