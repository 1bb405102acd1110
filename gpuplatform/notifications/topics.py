"""What each user wants by email. The inbox gets everything but an unwanted digest."""

from collections.abc import Collection
from typing import NamedTuple

from gpuplatform.accounts.models import User
from gpuplatform.notifications.models import EmailChoice


class Topic(NamedTuple):
    name: str
    prefixes: tuple[str, ...]  # of a notification's kind
    label: str
    by_default: bool


# A notification belongs to the first that fits.
TOPICS = [
    Topic("budgets", ("budget.",), "A budget is running out, or stops jobs", True),
    Topic("idle", ("reaper.",), "A job is idle, or was stopped as idle", True),
    Topic("failed", ("job.failed",), "A job of mine fails", False),
    Topic("ended", ("job.succeeded", "job.cancelled"), "A job of mine succeeds or is stopped", False),
    Topic("stopped", (), "Someone stops a job of mine, and says why", True),
    Topic("approval", ("job.approval_requested",), "A job waits for my approval", True),
    Topic("digest", ("digest.",), "A week ends: the digest of each team that I lead", True),
    Topic("other", ("",), "Anything else, such as a dev environment about to expire", True),
]


def topic_of(kind: str) -> str:
    return next(topic.name for topic in TOPICS if kind.startswith(topic.prefixes))


def wanting(users: Collection[User], name: str) -> list[User]:
    topic = next(topic for topic in TOPICS if topic.name == name)
    chosen = dict(EmailChoice.objects.filter(user__in=users, topic=topic.name).values_list("user", "wanted"))
    return [user for user in users if chosen.get(user.pk, topic.by_default)]


def wanting_email(users: Collection[User], name: str) -> list[User]:
    return [user for user in wanting(users, name) if user.email]


def topics_emailed_to(user: User) -> list[str]:
    chosen = dict(user.email_choices.values_list("topic", "wanted"))
    return [topic.name for topic in TOPICS if chosen.get(topic.name, topic.by_default)]


def choose(user: User, wanted: Collection[str]) -> None:
    EmailChoice.objects.bulk_create(
        [EmailChoice(user=user, topic=topic.name, wanted=topic.name in wanted) for topic in TOPICS],
        update_conflicts=True,
        unique_fields=["user", "topic"],
        update_fields=["wanted"],
    )
