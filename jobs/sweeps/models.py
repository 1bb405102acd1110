from django.db import models
from django.urls import reverse
from django.utils import timezone

from gpuplatform.accounts.models import User
from gpuplatform.encryption import EncryptedTextField


class Sweep(models.Model):
    """A spec with a `matrix`. Its state, its cost and who may see it all follow from its jobs."""

    name = models.CharField(max_length=200)
    user = models.ForeignKey(User, models.PROTECT, related_name="+")
    spec_text = EncryptedTextField()
    origin_key = models.CharField(max_length=300, blank=True)  # its idempotency key
    created_at = models.DateTimeField(default=timezone.now)
    is_announced = models.BooleanField(default=False)  # Its owner was told that all of its jobs have ended.

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["origin_key"], condition=~models.Q(origin_key=""), name="one_sweep_per_origin_key"
            )
        ]
        indexes = [
            models.Index(fields=["id"], condition=models.Q(is_announced=False), name="sweep_to_announce")
        ]

    def __str__(self) -> str:
        return f"sweep {self.pk} ({self.name})"

    def get_absolute_url(self) -> str:
        return reverse("sweeps:detail", args=[self.pk])
