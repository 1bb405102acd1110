from django.db import models


class Heartbeat(models.Model):
    """When a background loop last finished a round."""

    loop = models.CharField(max_length=100, primary_key=True)
    beat_at = models.DateTimeField()

    def __str__(self) -> str:
        return self.loop
