from datetime import timedelta
from decimal import Decimal

from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models


class DevRule(models.Model):
    """The one row that limits dev environments, which the reaper leaves alone."""

    max_gpus = models.DecimalField(
        "most GPUs",
        max_digits=6,
        decimal_places=2,
        default=Decimal(1),
        validators=[MinValueValidator(0), MaxValueValidator(Decimal(1024))],
        help_text="Of one environment, on all its nodes.",
    )
    lifetime_hours = models.DecimalField(
        max_digits=5,
        decimal_places=2,
        default=Decimal(12),
        validators=[MinValueValidator(Decimal("0.01")), MaxValueValidator(Decimal(30 * 24))],
        help_text="From when it gets its machines, or from its latest extension.",
    )

    class Meta:
        verbose_name = verbose_name_plural = "dev environment limits"
        constraints = [models.CheckConstraint(condition=models.Q(id=1), name="one_dev_rule")]

    def __str__(self) -> str:
        return "Dev environment limits"

    @classmethod
    def current(cls) -> "DevRule":
        """Unsaved until an admin changes it, as a preview writes nothing."""
        return cls.objects.first() or cls(id=1)

    @property
    def lifetime(self) -> timedelta:
        return timedelta(hours=float(self.lifetime_hours))
