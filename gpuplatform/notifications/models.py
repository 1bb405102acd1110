from django.db import models
from django.utils import timezone

from gpuplatform.accounts.models import Team, User


class Notification(models.Model):
    """One thing that people are told of. Its key makes telling it twice harmless."""

    key = models.CharField(max_length=200, unique=True)
    kind = models.CharField(max_length=60)
    title = models.CharField(max_length=300)
    body = models.TextField()
    path = models.CharField(max_length=300)
    team = models.ForeignKey(Team, models.SET_NULL, null=True, related_name="+")
    created_at = models.DateTimeField(default=timezone.now, db_index=True)

    def __str__(self) -> str:
        return self.title


class InboxItem(models.Model):
    notification = models.ForeignKey(Notification, models.CASCADE, related_name="inbox_items")
    user = models.ForeignKey(User, models.CASCADE, related_name="inbox")
    read_at = models.DateTimeField(null=True)

    def __str__(self) -> str:
        return f"{self.notification} for {self.user}"
