"""The checks that the organisation file, the pages and the API share."""

from typing import Any

from rest_framework import serializers

from gpuplatform.accounts.orgfile.fields import Dollars
from jobs.limits.models import DEFAULT_OF
from jobs.spec.limits import PARSERS, as_shown, as_written


class LimitField(serializers.CharField):
    """A duration or a cost, read as a spec's is."""

    def __init__(self, key: str, **kwargs: Any) -> None:
        self.key = key
        super().__init__(**{"required": False, **kwargs})

    def run_validators(self, value: Any) -> None:
        """Those of a CharField are for text."""

    def to_internal_value(self, data: Any) -> Any:
        try:
            return PARSERS[self.key](super().to_internal_value(data))
        except ValueError as error:
            raise serializers.ValidationError(str(error)) from None

    def to_representation(self, value: Any) -> str:
        return as_written(value)


class LimitsSerializer(serializers.Serializer[Any]):
    max_duration = LimitField("max_duration")
    default_duration = LimitField("max_duration")
    max_cost = LimitField("max_cost")
    default_cost = LimitField("max_cost")
    approval_over_usd_per_hour = Dollars(required=False)
    max_gpus = serializers.DecimalField(12, 4, min_value=0, required=False)
    max_usd_per_hour = Dollars(required=False)

    def validate(self, attrs: dict[str, Any]) -> dict[str, Any]:
        """Every key, with None for those that are left out."""
        for key, default_key in DEFAULT_OF.items():
            if key in attrs and default_key in attrs and attrs[default_key] > attrs[key]:
                message = f"This is above the ceiling of {as_shown(attrs[key])}. Lower it, or raise {key}."
                raise serializers.ValidationError({default_key: message})
        return {key: attrs.get(key) for key in self.get_fields()}


class RaiseSerializer(serializers.Serializer[Any]):
    max_duration = LimitField(
        "max_duration", allow_null=True, help_text="The new total, such as 12h. Null lifts the limit."
    )
    max_cost = LimitField("max_cost", allow_null=True, help_text="The new total, in dollars, or null.")

    def validate(self, attrs: dict[str, Any]) -> dict[str, Any]:
        if not attrs:
            raise serializers.ValidationError("Give max_duration, max_cost or both.")
        return attrs
