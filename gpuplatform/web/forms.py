"""Edit forms that do not undo what someone else saved while they were open."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django import forms
from django.core.exceptions import ObjectDoesNotExist
from django.db import transaction
from django.db.models import Model
from django.http import Http404, HttpRequest
from django.utils.crypto import salted_hmac
from django.utils.text import Truncator

VERSION = "row_version"
STALE = (
    "Nothing was saved, because this was changed after you opened the page. Your input is kept below. "
    "Save again to overwrite that change, or open the page afresh to start from it."
)


class VersionField(forms.CharField):
    widget = forms.HiddenInput

    def has_changed(self, initial: Any, data: Any) -> bool:
        return False


class OptimisticLockMixin(forms.BaseForm):
    """Put it before `Form` or `ModelForm`, and give the bound form the same `initial` as the unbound one.

    A hidden field carries a digest of each stored value. If one differs on saving, the form is invalid once.
    The view makes and saves the form inside `editing`.
    """

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.fields[VERSION] = VersionField(required=False, initial=self._version)
        self.changed_meanwhile: set[str] = set()

    def stored_values(self) -> dict[str, Any]:
        """What saving would overwrite. Extend it where `initial` does not hold all of that."""
        return dict(self.initial)

    def full_clean(self) -> None:
        super().full_clean()
        opened = self.cleaned_data.pop(VERSION, "") if self.is_bound else ""
        if not opened or opened == self._version():
            return
        self.add_error(None, forms.ValidationError(STALE, "stale"))
        self.changed_meanwhile = {
            name for name, digest in self._digests().items() if digest not in opened.split()
        }
        for name in self.changed_meanwhile:
            if name in self.initial and name in self.fields:
                self.add_error(name, f"Changed meanwhile to: {self._shown(name)}")
        self.data = self.data.copy()  # type: ignore[attr-defined]
        self.data[self.add_prefix(VERSION)] = self._version()

    def _version(self) -> str:
        return " ".join(sorted(self._digests().values()))

    def _digests(self) -> dict[str, str]:
        """They are keyed, as a value may be a secret."""
        return {
            name: salted_hmac(VERSION, json.dumps([name, value], default=str)).hexdigest()[:12]
            for name, value in self.stored_values().items()
        }

    def _shown(self, name: str) -> str:
        """A stored value as its field would show it."""
        field = self.fields[name]
        value = field.prepare_value(self.initial[name])
        if isinstance(value, bool):
            return "yes" if value else "no"
        labels = {str(choice): str(label) for choice, label in getattr(field, "choices", [])}
        items = value if isinstance(value, list) else [value]
        text = ", ".join(labels.get(str(item), str(item)) for item in items if item is not None)
        return Truncator(text).chars(200) or "nothing"


class ButtonForm(OptimisticLockMixin, forms.Form):
    """A form with no input, for a button that replaces the values in `initial`. A reload is refused."""


@contextmanager
def editing(request: HttpRequest, row: Model) -> Iterator[None]:
    """A transaction in which a POST has the row locked and read afresh, so that two saves take turns."""
    with transaction.atomic():
        if request.method == "POST":
            try:
                row.refresh_from_db(from_queryset=row._meta.base_manager.select_for_update(no_key=True))
            except ObjectDoesNotExist:
                raise Http404 from None
        yield
