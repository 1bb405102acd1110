from itertools import count
from typing import Any, Self, TypedDict
from urllib.parse import urlsplit
from uuid import uuid4

from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.db.models import Q
from django.urls import reverse
from django.utils import timezone

from gpuplatform.accounts import access
from gpuplatform.accounts.models import Team, User
from gpuplatform.encryption import EncryptedTextField


class Item(TypedDict):
    label: str
    path: str
    text: str


class Section(TypedDict):
    heading: str
    items: list[Item]


class Notification(models.Model):
    """One thing that people are told of. Its key makes telling it twice harmless."""

    key = models.CharField(max_length=200, unique=True)
    kind = models.CharField(max_length=60)
    title = models.CharField(max_length=300)
    body = models.TextField()
    path = models.CharField(max_length=300)
    links = models.JSONField(default=list)  # pairs of a label and a path
    sections = models.JSONField(default=list, db_default=[])  # of a long message, for the inbox and email
    data = models.JSONField(default=dict)  # for webhooks
    team = models.ForeignKey(Team, models.SET_NULL, null=True, related_name="+")
    # The job that it is about, with which retention removes it. Not a foreign key: jobs is a higher app.
    job_id = models.BigIntegerField(null=True, db_index=True)
    created_at = models.DateTimeField(default=timezone.now, db_index=True)

    def __str__(self) -> str:
        return self.title


class InboxItem(models.Model):
    notification = models.ForeignKey(Notification, models.CASCADE, related_name="inbox_items")
    user = models.ForeignKey(User, models.CASCADE, related_name="inbox")
    read_at = models.DateTimeField(null=True)

    class Meta:
        indexes = [models.Index(fields=["user"], condition=Q(read_at=None), name="unread_by_user")]

    def __str__(self) -> str:
        return f"{self.notification} for {self.user}"


class EmailChoice(models.Model):
    """Whether a user wants one of `topics.TOPICS` by email. Without a row, the topic's default holds."""

    user = models.ForeignKey(User, models.CASCADE, related_name="email_choices", db_index=False)
    topic = models.CharField(max_length=30)
    wanted = models.BooleanField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["user", "topic"], name="one_choice_per_topic")]

    def __str__(self) -> str:
        return f"{self.topic} for {self.user}"


class ChannelKind(models.TextChoices):
    WEBHOOK = "webhook", "webhook"
    SLACK = "slack", "Slack channel"


class Event(models.TextChoices):
    """The kinds of notification that a channel can ask for."""

    THRESHOLD = "budget.threshold_reached", "A budget reaches a threshold"
    FORECAST = "budget.forecast_exceeded", "The forecast passes a budget"
    STOPPING = "budget.stopping_jobs", "A budget is about to stop jobs"
    IDLE_WARNED = "reaper.warned", "A job is warned as idle"
    IDLE_STOPPED = "reaper.stopped", "A job is stopped as idle"
    APPROVAL_REQUESTED = "job.approval_requested", "A job waits for approval"
    SUCCEEDED = "job.succeeded", "A job succeeds"
    FAILED = "job.failed", "A job fails"
    CANCELLED = "job.cancelled", "A job is stopped"


def default_events(kind: str = ChannelKind.WEBHOOK) -> list[str]:
    """Events of every job are many, so a channel has to ask for them."""
    if kind == ChannelKind.WEBHOOK:
        return [Event.THRESHOLD.value]
    return [event for event in Event.values if not event.startswith("job.")]


class ChannelQuerySet(models.QuerySet["Channel"]):
    def visible_to(self, user: User) -> Self:
        """Whoever sees a channel also manages it."""
        if access.is_admin(user):
            return self
        return self.filter(team__in=user.memberships.filter(is_lead=True).values("team"))


class Channel(models.Model):
    """An address outside that is told of one team's alerts or, without a team, of all."""

    kind = models.CharField(max_length=10, choices=ChannelKind)
    team = models.ForeignKey(Team, models.CASCADE, null=True, related_name="+")
    name = models.CharField(max_length=100, blank=True)  # A Slack channel's. All their hosts are the same.
    url = EncryptedTextField()  # Slack's is a credential, and so are many others
    secret = EncryptedTextField(blank=True)
    events = ArrayField(models.CharField(max_length=60, choices=Event), default=list)
    active = models.BooleanField(default=True)
    created_at = models.DateTimeField(default=timezone.now)

    objects = ChannelQuerySet.as_manager()

    class Meta:
        verbose_name_plural = "webhooks or Slack channels"

    def __str__(self) -> str:
        text = f"webhook at {self.host}" if self.is_webhook else f"Slack channel {self.name}"
        return f"{text} for team {self.team}" if self.team else text

    def save(self, *args: Any, **kwargs: Any) -> None:
        self.events = self.events or default_events(self.kind)
        if not (self.is_webhook or self.name):
            taken = set(Channel.objects.values_list("name", flat=True))
            numbered = (f"Unnamed {number}" for number in count(1))
            self.name = next(name for name in numbered if name not in taken)
        super().save(*args, **kwargs)

    def get_absolute_url(self) -> str:
        return reverse("notifications:channel", args=[self.pk])

    @property
    def host(self) -> str:
        """The part of the address that is safe to print."""
        return urlsplit(str(self.url)).netloc.rpartition("@")[2]

    @property
    def is_webhook(self) -> bool:
        return self.kind == ChannelKind.WEBHOOK


class DeliveryState(models.TextChoices):
    PENDING = "pending"
    DELIVERED = "delivered"
    FAILED = "failed"
    CANCELLED = "cancelled"  # its channel was paused, its user deactivated, or the tier lowered


class Delivery(models.Model):
    """A notification on its way to a channel, or to a user's email."""

    notification = models.ForeignKey(Notification, models.CASCADE, related_name="deliveries")
    channel = models.ForeignKey(Channel, models.CASCADE, null=True, related_name="deliveries")
    user = models.ForeignKey(User, models.CASCADE, null=True, related_name="+")
    uid = models.UUIDField(default=uuid4)

    state = models.CharField(max_length=10, choices=DeliveryState, default=DeliveryState.PENDING)
    detail = models.CharField(max_length=300, blank=True)  # the latest answer
    queued_at = models.DateTimeField(default=timezone.now)  # a resend starts the day of retries again
    failures = models.PositiveIntegerField(default=0)  # since then
    due_at = models.DateTimeField(default=timezone.now)
    # Until then it belongs to the thread that sends it. The value also tells that thread from a later one.
    leased_until = models.DateTimeField(null=True)

    class Meta:
        verbose_name_plural = "deliveries"
        constraints = [
            models.CheckConstraint(condition=Q(channel=None) ^ Q(user=None), name="one_destination")
        ]
        indexes = [models.Index(fields=["due_at"], condition=Q(state="pending"), name="delivery_due")]

    def __str__(self) -> str:
        return self.message_id

    @property
    def message_id(self) -> str:
        """The same in every try, so that a receiver can drop a repeat."""
        return f"msg_{self.uid.hex}"


class Try(models.Model):
    """A line of the delivery log."""

    delivery = models.ForeignKey(Delivery, models.CASCADE, related_name="tries")
    at = models.DateTimeField()
    milliseconds = models.PositiveIntegerField()
    status = models.PositiveSmallIntegerField(null=True)  # HTTP's or SMTP's; None: no answer
    detail = models.CharField(max_length=300)

    class Meta:
        ordering = ["id"]
        verbose_name_plural = "tries"

    def __str__(self) -> str:
        return self.detail
