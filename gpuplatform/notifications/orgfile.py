"""The organisation file's `webhooks` and `slack`. An item is identified by its address and its team."""

from typing import Any

from rest_framework import serializers

from gpuplatform.accounts.models import Team
from gpuplatform.accounts.orgfile.fields import Choice
from gpuplatform.accounts.orgfile.section import Run, Section
from gpuplatform.notifications import channels
from gpuplatform.notifications.addresses import (
    MAX_URL_LENGTH,
    SHORT_SECRET,
    is_short,
    new_secret,
    validate_secret,
    validate_url,
)
from gpuplatform.notifications.models import Channel, ChannelKind, Event
from gpuplatform.notifications.outbox import WEBHOOK_TIERS, tier_has_webhooks


class ChannelItem(serializers.Serializer[Any]):
    url = serializers.CharField(max_length=MAX_URL_LENGTH, validators=[validate_url])
    team = serializers.CharField(required=False)
    active = serializers.BooleanField(required=False)
    events = serializers.ListField(child=Choice(Event.values), required=False, allow_empty=False)


class SlackItem(ChannelItem):
    name = serializers.CharField(max_length=100, required=False)


class WebhookItem(ChannelItem):
    secret = serializers.CharField(required=False, validators=[validate_secret])


class SlackSection(Section):
    key = "slack"
    kind = ChannelKind.SLACK
    field: ChannelItem = SlackItem()
    many = True

    def __init__(self) -> None:
        self.named: set[int] = set()

    def apply(self, value: dict[str, Any], run: Run) -> None:
        team = run.find(Team, value["team"], "team") if "team" in value else None
        if "team" in value and team is None:
            return
        values = value | {"team": team}
        channel = channels.find(self.kind, value["url"], team.pk if team else None)
        if channel is None:
            channel = self._create(values, run)
        elif channel.pk in self.named:
            run.problem("This address is in the list twice. Keep one.", "url", code="duplicate")
        else:
            run.update(channel, f"the {channel}", **values)
        if "secret" in value and is_short(channel.secret):
            run.notes.append(f"The secret of the {channel} {SHORT_SECRET}")
        self.named.add(channel.pk)

    def _create(self, values: dict[str, Any], run: Run) -> Channel:
        channels.require_room()
        channel = Channel(kind=self.kind, **values)
        if channel.is_webhook and not channel.secret:
            channel.secret = new_secret()
            if not run.dry_run:  # The real run makes another secret.
                run.notes.append(f"The secret of the {channel}, shown only now: {channel.secret}")
        channel.save()
        run.created(channel, f"a {channel}", ["events", "active"])
        return channel


class WebhooksSection(SlackSection):
    key = "webhooks"
    kind = ChannelKind.WEBHOOK
    field = WebhookItem()

    def finish(self, run: Run) -> None:
        # Not a problem, or the file that lowers the tier would be refused for the webhooks it always had.
        if self.named and not tier_has_webhooks():
            run.notes.append(WEBHOOK_TIERS)
