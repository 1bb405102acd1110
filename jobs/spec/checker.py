"""What a spec adds to the checks of any YAML: SkyPilot's keys that are refused, and amounts."""

from collections.abc import Collection
from decimal import Decimal
from typing import NamedTuple

from gpuplatform.formats.spelling import shown
from gpuplatform.formats.yamlschema import YamlValue
from jobs.spec import schema

NUMBER = r"[0-9]{1,9}(?:\.[0-9]{1,4})?|\.[0-9]{1,4}"


class Quantity(NamedTuple):
    number: Decimal
    unit: str  # in lower case; empty if none is written


class SpecValue(YamlValue):
    def refuse_key(self, name: str, keys: Collection[str]) -> None:
        if name in schema.NOT_RUN:
            self.report("not_run", f"'{name}' is not run here: {schema.NOT_RUN[name]}.")
        elif name in schema.NOT_ALLOWED:
            self.report("not_allowed", f"'{name}' is not allowed: {schema.NOT_ALLOWED[name]}.")
        elif name.startswith("_"):
            self.report("not_allowed", f"{shown(name)} is not allowed: it is SkyPilot's own. Remove it.")
        else:
            super().refuse_key(name, keys)

    def key_hint(self, name: str, keys: Collection[str]) -> str:
        if name in schema.RESOURCES and "run" in keys:
            return "Indent it under resources."
        if name in schema.RESOURCES and "accelerators" in keys:
            return "It holds for the whole job: put it directly under resources."
        if name in schema.SPEC and "accelerators" in keys:
            return "It belongs at the top level: remove its indentation."
        if name in ("sweep", "grid", "parameters") and "matrix" in keys:
            return "Did you mean 'matrix'? It makes a sweep."
        return super().key_hint(name, keys)

    def positive(self, pattern: str, what: str) -> Quantity | None:
        """The pattern's first group must be a number above zero. A group named `unit` may follow it."""
        found = self.match(pattern, what)
        if found and Decimal(found[1]):
            return Quantity(Decimal(found[1]), (found.groupdict().get("unit") or "").lower())
        if found:
            self.expected(what)
        return None
