import re
from typing import Any

from django import forms

from gpuplatform.accounts.access import is_admin
from gpuplatform.accounts.models import Team, User
from gpuplatform.web.forms import OptimisticLockMixin
from jobs.secrets.models import MAX_NAME


class WriteOnlyTextarea(forms.Textarea):
    def format_value(self, value: Any) -> None:
        """A refused form does not send the value back either."""


class ValueField(forms.CharField):
    def __init__(self, **kwargs: Any) -> None:
        # A browser would remember the text, and its spelling check may send it to a server.
        attrs = {"rows": 4, "autocomplete": "off", "spellcheck": "false", "autocapitalize": "off"}
        help_text = "It is never shown again. It may have several lines."
        super().__init__(strip=False, widget=WriteOnlyTextarea(attrs), help_text=help_text, **kwargs)

    def to_python(self, value: Any) -> str:
        """A pasted token loses the space around it. A key keeps its last line break, which ssh needs."""
        text = (super().to_python(value) or "").replace("\r\n", "\n")
        return text if "\n" in text.strip() else text.strip()


def _check_pasted(form: forms.Form, name: str) -> None:
    """A value is never shown again, so nobody would find what was copied along with it."""
    value = form.cleaned_data.get("value", "")
    if name and re.fullmatch(rf"(export\s+)?{re.escape(name)}\s*(=|:\s).*", value):
        form.add_error("value", "That starts with the variable's name. Paste only its value.")
    elif re.fullmatch(r"""(["']).*\1""", value):
        form.add_error("value", "That is in quotes, which jobs would get too. Paste it without them.")


class NewSecretForm(forms.Form):
    name = forms.CharField(
        max_length=MAX_NAME,
        help_text="As specs name the variable, such as HF_TOKEN.",
        widget=forms.TextInput({"autocomplete": "off", "spellcheck": "false"}),
    )
    value = ValueField()
    team = forms.ModelChoiceField(Team.objects.none(), label="For", required=False, empty_label="Only me")

    def __init__(self, user: User, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        led = Team.objects.filter(memberships__user=user, memberships__is_lead=True)
        field: Any = self.fields["team"]
        field.queryset = Team.objects.all() if is_admin(user) else led
        field.label_from_instance = "Team {}".format
        field.help_text = "A team's secrets are added by its leads and by admins."

    def clean(self) -> None:
        _check_pasted(self, self.cleaned_data.get("name", ""))


class ReplaceForm(OptimisticLockMixin, forms.Form):
    value = ValueField(label="New value")

    def __init__(self, name: str, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.secret_name = name

    def clean(self) -> Any:
        _check_pasted(self, self.secret_name)
        return super().clean()
