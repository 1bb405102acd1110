from typing import Any

from django import forms
from django.core.exceptions import ValidationError

from gpuplatform.accounts import names
from gpuplatform.accounts.changes.renaming import Renameable
from gpuplatform.accounts.changes.tier import RETENTION_DAYS
from gpuplatform.accounts.models import CostOwner, Role, Team, Tier, User
from gpuplatform.accounts.orgfile.apply import read_file
from gpuplatform.accounts.tokens import DEFAULT_DAYS, MAX_DAYS, live_tokens
from gpuplatform.core.problems import Refusal
from gpuplatform.web.forms import OptimisticLockMixin

PLACES = [("member", "Member"), ("lead", "Lead")]


class TokenForm(forms.Form):
    name = forms.CharField(max_length=100, widget=forms.TextInput({"placeholder": "laptop"}))
    days = forms.TypedChoiceField(
        label="Expires in",
        coerce=int,
        choices=[(days, f"{days} days") for days in (7, 30, DEFAULT_DAYS, MAX_DAYS)],
        initial=DEFAULT_DAYS,
    )

    def __init__(self, user: User, data: Any) -> None:
        super().__init__(data)
        self.user = user

    def clean_name(self) -> str:
        """Also keeps a reload of the page from making a second token."""
        name: str = self.cleaned_data["name"]
        if live_tokens(self.user).filter(name=name).exists():
            raise ValidationError("You have a token of that name. Revoke it, or choose another name.")
        return name


class TeamForm(forms.Form):
    name = forms.CharField(label="New team", widget=forms.TextInput({"placeholder": "ml-search"}))

    def clean_name(self) -> str:
        return names.clean_name(Team(), self.cleaned_data["name"])


class WorkspaceForm(OptimisticLockMixin, forms.Form):
    workspace = forms.CharField(
        label="SkyPilot workspace",
        max_length=63,
        required=False,
        validators=[names.validate_workspace],
        help_text="Jobs from the browser and the API run there, on the sites that it allows.",
        widget=forms.TextInput({"placeholder": "default"}),
    )


class MemberForm(forms.Form):
    username = forms.CharField(
        max_length=150, widget=forms.TextInput({"list": "usernames", "autocomplete": "off"})
    )
    place = forms.ChoiceField(label="As", choices=PLACES)

    def clean_username(self) -> User:
        user = User.objects.filter(username__iexact=self.cleaned_data["username"], is_active=True).first()
        if user is None:
            raise ValidationError("There is no active user of that name. An admin can add one under Users.")
        return user


class JoinForm(forms.Form):
    team = forms.ModelChoiceField(Team.objects.all(), label="Add to team", empty_label="Choose one")
    place = forms.ChoiceField(label="As", choices=PLACES)


class CostOwnerForm(forms.Form):
    name = forms.CharField(label="New cost owner")

    def clean_name(self) -> str:
        return names.clean_name(CostOwner(), self.cleaned_data["name"])


class RenameForm(OptimisticLockMixin, forms.Form):
    name = forms.CharField(label="New name")

    def __init__(self, row: Renameable, data: Any) -> None:
        super().__init__(data, initial={"name": str(row)})
        self.row = row

    def clean_name(self) -> str:
        return names.clean_name(self.row, self.cleaned_data["name"])


class UserForm(OptimisticLockMixin, forms.ModelForm):  # type: ignore[type-arg]
    class Meta:
        model = User
        fields = ["username", "email", "role"]
        help_texts = {
            "username": "Letters, digits and @ . + - _. It can be changed until their first job.",
            "email": "For alerts. Single sign-on recognises the user by it.",
            "role": "Finance sees all costs and no specs or logs. An engineer can be the lead of a team.",
        }

    def __init__(self, *args: Any, editor: User, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if self.instance.pk:
            del self.fields["username"]  # renaming has its own rules
        if self.instance == editor:
            self.fields["role"].disabled = True
            self.fields["role"].help_text = "Only another admin can change your role."

    def clean_username(self) -> str:
        return names.clean_name(self.instance, self.cleaned_data["username"])

    def clean_email(self) -> str:
        email: str = self.cleaned_data["email"]
        if email and email.lower() != self.instance.email.lower():
            names.check_email_is_free(self.instance, email)
        return email


class NewUserForm(UserForm):
    team = forms.ModelChoiceField(
        Team.objects.all(), required=False, empty_label="None yet", help_text="They need one to submit jobs."
    )


class UserFilter(forms.Form):
    q = forms.CharField(label="Search", required=False, max_length=200, widget=forms.SearchInput)
    role = forms.ChoiceField(required=False, choices=[("", "Any"), *Role.choices])
    status = forms.ChoiceField(
        required=False, choices=[("", "Any"), ("active", "Active"), ("deactivated", "Deactivated")]
    )


class AuditFilter(forms.Form):
    q = forms.CharField(
        label="Search",
        required=False,
        max_length=200,
        widget=forms.SearchInput({"placeholder": "Action, target or detail"}),
    )
    actor = forms.CharField(label="By user", required=False, max_length=150)
    since = forms.DateField(label="From", required=False, widget=forms.DateInput({"type": "date"}))
    until = forms.DateField(label="To", required=False, widget=forms.DateInput({"type": "date"}))


class OrganisationForm(OptimisticLockMixin, forms.Form):
    tier = forms.ChoiceField(
        choices=[
            (tier, f"{label}: keeps records {RETENTION_DAYS[tier]} days") for tier, label in Tier.choices
        ],
        help_text="Lowering to Team removes jobs that ended over 90 days ago, with their cost records "
        "and logs, after a wait of 7 days. Totals and closed statements stay.",
    )
    timezone = forms.CharField(
        label="Time zone",
        max_length=64,
        help_text="Where billing days and months begin, and the zone of the times on every page.",
        widget=forms.TextInput({"list": "zones", "autocomplete": "off"}),
    )

    def clean_timezone(self) -> str:
        return names.time_zone_named(self.cleaned_data["timezone"])


class FileForm(forms.Form):
    upload = forms.FileField(label="Choose a file", required=False, help_text="It replaces the text below.")
    text = forms.CharField(
        label="Or paste it",
        required=False,
        strip=False,
        widget=forms.Textarea({"class": "code", "rows": 14, "spellcheck": "false", "wrap": "off"}),
    )

    def clean_upload(self) -> str:
        upload = self.cleaned_data["upload"]
        try:
            return read_file(upload) if upload else ""
        except Refusal as refusal:
            raise ValidationError([problem.in_file(upload.name) for problem in refusal.problems]) from None

    def clean(self) -> None:
        if not self.errors and not (self.cleaned_data["upload"] or self.cleaned_data["text"].strip()):
            raise ValidationError("Choose a file, or paste its text.")
