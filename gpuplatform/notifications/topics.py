"""What each user wants by email. The inbox gets everything."""

from collections.abc import Collection
from typing import NamedTuple

from gpuplatform.accounts.models import User
from gpuplatform.notifications.models import EmailChoice


class Topic(NamedTuple):
    name: str
    prefix: str  # of a notification's kind
    label: str
    by_default: bool


# A notification belongs to the first that fits.
TOPICS = [
    Topic("budgets", "budget.", "A budget is running out, or stops jobs", True),
    Topic("idle", "reaper.", "A job is idle, or was stopped as idle", True),
    Topic("failed", "job.failed", "A job of mine fails", False),
    Topic("ended", "job.ended", "A job of mine succeeds or is stopped", False),
    Topic("other", "", "Anything else, such as a dev environment about to expire", True),
]


def wanting_email(users: Collection[User], kind: str) -> list[User]:
    topic = next(topic for topic in TOPICS if kind.startswith(topic.prefix))
    chosen = dict(EmailChoice.objects.filter(user__in=users, topic=topic.name).values_list("user", "wanted"))
    return [user for user in users if user.email and chosen.get(user.pk, topic.by_default)]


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
