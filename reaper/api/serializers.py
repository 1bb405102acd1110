from typing import Any

from rest_framework import serializers

from costs.api import Exact
from jobs.api.serializers import Count
from reaper.models import IdleStop, Watch


class GpuEvidenceSerializer(serializers.Serializer[Any]):
    name = serializers.CharField()
    mean = serializers.FloatField(help_text="Percent, over the window.")
    readings = serializers.IntegerField()
    longest_gap_seconds = serializers.IntegerField()
    power = serializers.IntegerField(allow_null=True, help_text="Percent of the power limit.")


class EvidenceSerializer(serializers.Serializer[Any]):
    """Empty for a job that is busy or starting."""

    reason = serializers.CharField(required=False)
    rule = serializers.DictField(required=False)
    window_start = serializers.CharField(required=False)
    window_end = serializers.CharField(required=False)
    gpus = GpuEvidenceSerializer(many=True, required=False)
    sparkline = serializers.ListField(child=serializers.IntegerField(allow_null=True), required=False)


class _OfJob(serializers.Serializer[Any]):
    job_id = serializers.IntegerField()
    name = serializers.CharField(source="job.name")
    team = serializers.CharField(source="job.team", allow_null=True)
    user = serializers.CharField(source="job.username", allow_blank=True)
    usd_per_hour = Exact(allow_null=True, help_text="The whole job's rate. Null is unpriced.")
    evidence = EvidenceSerializer()


_OF_JOB = ["job_id", "name", "team", "user", "usd_per_hour", "evidence", "warned_at"]
_MEASUREMENT = [
    "measured_at",
    "condition",
    "reason",
    "mean_utilization",
    "wasted_gpus",
    "wasted_usd_per_hour",
]


class WatchSerializer(_OfJob, serializers.ModelSerializer[Watch]):
    mean_utilization = serializers.FloatField(source="mean", allow_null=True)
    spared = serializers.CharField(source="get_exemption_display", help_text="Why it would not be stopped.")
    wasted_gpus = Count()
    wasted_usd_per_hour = Exact(allow_null=True)

    class Meta:
        model = Watch
        fields = [*_OF_JOB, *_MEASUREMENT, "spared", "stop_at", "snoozed_until", "snooze_reason"]


class IdleStopSerializer(_OfJob, serializers.ModelSerializer[IdleStop]):
    by = serializers.CharField(allow_null=True, help_text="Null: the reaper.")

    class Meta:
        model = IdleStop
        fields = [*_OF_JOB, "at", "by"]


class SnoozeSerializer(serializers.Serializer[Any]):
    hours = serializers.FloatField(help_text="At most the reaper's `max_snooze_hours`.")
    reason = serializers.CharField(max_length=300)


class UseSerializer(serializers.Serializer[Any]):
    idle_usd = Exact()
    idle_gpu_hours = Exact()
    unpriced_idle_gpu_hours = Exact()
    measured_gpu_hours = Exact()
    mean_utilization = serializers.FloatField(source="mean", allow_null=True, help_text="Null: not measured.")


class WasteRowSerializer(UseSerializer):
    key = serializers.CharField()


class WasteSerializer(UseSerializer):
    rows = WasteRowSerializer(many=True)
