"""The shapes of the jobs API."""

from dataclasses import asdict
from decimal import Decimal
from typing import Any

from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from gpuplatform.core.money import decimal_string, plain
from jobs.limits.serializers import LimitField
from jobs.logs.sky_command import sky_job_of
from jobs.models import Attempt, Job, Task
from jobs.policy.base import Verdict
from jobs.states import State, StopReason, Stuck
from jobs.status_text import describe


@extend_schema_field({"type": "string", "format": "decimal"})
class DollarsField(serializers.CharField):
    def to_representation(self, value: Any) -> str:
        return decimal_string(Decimal(value))


class Count(serializers.CharField):
    def to_representation(self, value: Any) -> str:
        return plain(Decimal(value))


class SpecSerializer(serializers.Serializer[Any]):
    spec = serializers.CharField(
        trim_whitespace=False,
        help_text="The job, as YAML. To attach files, send a multipart form with a part named by each path.",
    )


class ReasonSerializer(serializers.Serializer[Any]):
    reason = serializers.CharField(
        max_length=500,
        required=False,
        allow_blank=True,
        allow_null=True,
        help_text="The job's page shows it, and its owner is told.",
    )


class AbandonSerializer(serializers.Serializer[Any]):
    reason = serializers.CharField(max_length=500, help_text="How you know that its machines are gone.")


class DecisionSerializer(serializers.Serializer[Any]):
    policy = serializers.CharField()
    verdict = serializers.ChoiceField([verdict.value for verdict in Verdict])
    message = serializers.CharField()


class OfferSerializer(serializers.Serializer[Any]):
    provider = serializers.CharField()
    cluster = serializers.CharField(allow_blank=True)
    region = serializers.CharField(source="placement.region", allow_blank=True)
    zone = serializers.CharField(source="placement.zone", allow_blank=True)
    instance_type = serializers.CharField(source="placement.instance_type", allow_blank=True)
    accelerator = serializers.CharField(source="placement.accelerator", allow_blank=True)
    gpus = Count(source="placement.gpus")
    spot = serializers.BooleanField(source="placement.spot")
    usd_per_hour = DollarsField(allow_null=True, help_text="For all nodes. Null is unpriced.")
    on_demand_usd_per_hour = DollarsField(allow_null=True)


class SweepPriceSerializer(serializers.Serializer[Any]):
    jobs = serializers.IntegerField()
    gpus = Count()
    usd_per_hour = DollarsField(allow_null=True, help_text="For all jobs at once. Null is unpriced.")
    max_usd = DollarsField(allow_null=True, help_text="Up to their limits. Null if none or unpriced.")


class PreviewSerializer(serializers.Serializer[Any]):
    placement = OfferSerializer()
    alternatives = OfferSerializer(many=True)
    decisions = DecisionSerializer(many=True)
    warnings = serializers.ListField(child=serializers.CharField())
    task = serializers.DictField(help_text="What SkyPilot would get, with secrets masked.")
    sweep = SweepPriceSerializer(required=False, help_text="Only with a matrix. The rest is the first job's.")


class TaskSerializer(serializers.ModelSerializer[Task]):
    team = serializers.CharField(source="team.name", allow_null=True, default=None)
    cost_owner = serializers.CharField(
        source="cost_owner.name", allow_null=True, default=None, help_text="Null until it asks for machines."
    )

    class Meta:
        model = Task
        fields = ["name", "state", "team", "cost_owner"]


class AttemptSerializer(serializers.ModelSerializer[Attempt]):
    task = serializers.CharField(source="task.name", required=False, help_text="Only with several tasks.")
    gpus = Count()
    usd_per_hour = DollarsField(allow_null=True, help_text="For all nodes. Null is unpriced.")
    estimated = serializers.BooleanField(
        source="is_estimated", help_text="Its start, end or rate was inferred."
    )

    class Meta:
        model = Attempt
        fields = [
            "number", "provider", "cluster", "region", "zone", "instance_type", "nodes", "accelerator",
            "gpus", "spot", "usd_per_hour", "started_at", "ended_at", "estimated", "task",
        ]  # fmt: skip


class SkyJobSerializer(serializers.Serializer[Any]):
    name = serializers.CharField()
    id = serializers.CharField(allow_null=True, help_text="Null for a cluster.")
    logs_command = serializers.CharField(allow_null=True, help_text="Null once a cluster is gone.")


class JobSerializer(serializers.ModelSerializer[Job]):
    reason = serializers.SerializerMethodField(help_text="One sentence on why it waits or why it ended.")
    stop_reason = serializers.SerializerMethodField()
    stuck = serializers.SerializerMethodField(help_text="Why it will not move on by itself, if so.")
    team = serializers.CharField(source="team.name", allow_null=True, default=None)
    cost_owner = serializers.CharField(source="cost_owner.name", allow_null=True, default=None)
    user = serializers.CharField(source="username", allow_blank=True)
    gpus = Count()
    max_duration = LimitField("max_duration", allow_null=True, help_text="Such as 1h30m. Null is no limit.")
    max_cost = DollarsField(allow_null=True, help_text="Null is no limit.")
    tasks = TaskSerializer(many=True, required=False, help_text="Only of a pipeline or a job group.")
    labels = serializers.DictField(
        child=serializers.CharField(), help_text="Its own, without the cost owner."
    )
    skypilot = serializers.SerializerMethodField(help_text="Null unless SkyPilot has taken the job.")
    sweep = serializers.IntegerField(source="sweep_id", allow_null=True, help_text="Its sweep's id.")
    attempts = AttemptSerializer(many=True)
    decisions = DecisionSerializer(many=True)
    warnings = serializers.ListField(child=serializers.CharField())

    class Meta:
        model = Job
        fields = [
            "id", "name", "kind", "origin", "state", "reason", "stop_reason", "stuck", "exit_code",
            "team", "cost_owner", "user", "priority", "is_dev", "accelerator", "gpus",
            "created_at", "started_at", "ended_at", "observed_at", "expires_at", "max_duration", "max_cost",
            "tasks", "attempts", "decisions", "warnings", "labels", "skypilot", "sweep",
        ]  # fmt: skip

    def to_representation(self, job: Job) -> dict[str, Any]:
        shown = super().to_representation(job)
        if not shown["tasks"]:
            del shown["tasks"]
        return shown

    def get_reason(self, job: Job) -> str:
        return describe(job)

    @extend_schema_field(SkyJobSerializer(allow_null=True))
    def get_skypilot(self, job: Job) -> dict[str, Any] | None:
        sky_job = sky_job_of(job)
        return asdict(sky_job) if sky_job else None

    @extend_schema_field(serializers.ChoiceField(StopReason.choices, allow_null=True))
    def get_stop_reason(self, job: Job) -> str | None:
        # A job that finished by itself before the stop reached it was not stopped.
        was_stopped = job.stop_reason and job.state in (State.STOPPING, State.CANCELLED)
        return job.stop_reason if was_stopped else None

    @extend_schema_field(serializers.ChoiceField(Stuck.choices, allow_null=True))
    def get_stuck(self, job: Job) -> str | None:
        return job.stuck or None
