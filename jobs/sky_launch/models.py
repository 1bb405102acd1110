from django.db import models


class Readiness(models.Model):
    """How one SkyPilot user's launches fare under the policies. It holds nothing of their tasks."""

    username = models.CharField(max_length=150, unique=True)  # SkyPilot's, so it may be no user's here
    launches = models.PositiveBigIntegerField(default=0)  # Each task of a job counts.
    refusals = models.PositiveBigIntegerField(default=0)  # with those that warn mode let through
    launched_at = models.DateTimeField(db_index=True)
    refused_at = models.DateTimeField(null=True)
    causes = models.JSONField(default=list)  # the codes of the last refusal's problems

    def __str__(self) -> str:
        return self.username

    @property
    def is_ready(self) -> bool:
        return self.refused_at != self.launched_at


class SetupFault(models.TextChoices):
    """A mistake in the SkyPilot server's setup. Its label says what that costs."""

    NO_POLICY = "no_policy", "Launches with sky pass no policy, and may go unattributed."
    BROKEN_POLICY = "broken_policy", "It cannot ask the policies: launches fail, or pass in warn mode."
    NO_PLUGIN = "no_plugin", "A client can skip every policy."
    JOBS_CONTROLLER = "jobs_controller", "Managed jobs are billed by estimate."
    SERVE_CONTROLLER = "serve_controller", "Replicas of sky serve are not billed."


class ServerSetup(models.Model):
    """What the last probe of the SkyPilot server found, so that no page waits for that server."""

    id = models.PositiveSmallIntegerField(primary_key=True, default=1)  # There is at most one row.
    probed_at = models.DateTimeField(null=True)
    faults = models.JSONField(default=list)
    sent_mode = models.CharField(max_length=10, blank=True)
    known_mode = models.CharField(max_length=10, blank=True)  # what the server goes by in an outage of ours

    def __str__(self) -> str:
        return "SkyPilot's setup"

    @classmethod
    def current(cls) -> "ServerSetup":
        return cls.objects.first() or cls()
