from typing import Any

from django import forms

from gpuplatform.accounts.access import is_admin
from gpuplatform.accounts.models import Team, User
from gpuplatform.notifications.addresses import MAX_URL_LENGTH, validate_url
from gpuplatform.notifications.models import Channel, Event, default_events
from gpuplatform.notifications.topics import TOPICS, topics_emailed_to
from gpuplatform.web.forms import OptimisticLockMixin


class ChannelForm(OptimisticLockMixin, forms.Form):
    name = forms.CharField(max_length=100, required=False, help_text="As in Slack, such as #gpu-alerts.")
    url = forms.CharField(label="Address", max_length=MAX_URL_LENGTH, validators=[validate_url])
    team = forms.ModelChoiceField(Team.objects.all(), label="Alerts of", to_field_name="name")
    events = forms.MultipleChoiceField(
        choices=Event.choices,
        widget=forms.CheckboxSelectMultiple,
        error_messages={"required": "Choose at least one."},
    )
    active = forms.BooleanField(required=False, help_text="A paused one is sent nothing, then or later.")

    def __init__(self, by: User, channel: Channel, data: Any) -> None:
        shown = {
            "name": channel.name,
            "team": channel.team,
            "events": channel.events or default_events(channel.kind),
            "active": channel.active,
        }
        super().__init__(data, initial=shown | {"url": channel.url if channel.is_webhook else ""})
        self.channel = channel
        url, team = self.fields["url"], self.fields["team"]
        assert isinstance(team, forms.ModelChoiceField)
        if is_admin(by):
            team.required, team.empty_label = False, "The whole organisation"
        else:
            team.queryset = Team.objects.filter(memberships__user=by, memberships__is_lead=True)
            team.empty_label = None
        url.widget.attrs |= {"inputmode": "url", "autocomplete": "off", "spellcheck": "false"}
        if channel.is_webhook:
            del self.fields["name"]
        else:
            url.required = channel.pk is None
            url.help_text = (
                "The address of an incoming webhook in Slack. It is not shown again."
                if url.required
                else "Leave it empty to keep the present one."
            )
        if channel.pk is None:
            del self.fields["active"]

    def stored_values(self) -> dict[str, Any]:
        return super().stored_values() | {"hidden_url": self.channel.url}

    def clean_url(self) -> str:
        return str(self.cleaned_data["url"] or self.channel.url)


class EmailForm(OptimisticLockMixin, forms.Form):
    topics = forms.MultipleChoiceField(
        choices=[(topic.name, topic.label) for topic in TOPICS],
        widget=forms.CheckboxSelectMultiple,
        required=False,
        help_text="The inbox gets all of these, except a digest that you turn off.",
    )

    def __init__(self, user: User, data: Any) -> None:
        super().__init__(data, initial={"topics": topics_emailed_to(user)})
        self.fields["topics"].label = f"Email me at {user.email} when" if user.email else "Email me when"
