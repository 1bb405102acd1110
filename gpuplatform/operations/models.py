from django.db import models


class CheckResult(models.Model):
    """What one of `doctor`'s checks found when a worker last ran it, for the Health page."""

    name = models.CharField(max_length=100, primary_key=True)
    findings = models.JSONField()  # pairs of a status and a text
    checked_at = models.DateTimeField()
    is_requested = models.BooleanField(default=False)  # An admin has asked for another run.

    def __str__(self) -> str:
        return self.name
