from typing import Any

from django import forms
from django.core.exceptions import ValidationError

from gpuplatform.accounts.changes.renaming import Renameable, name_field
from gpuplatform.accounts.changes.tier import RETENTION_DAYS
from gpuplatform.accounts.models import CostOwner, Role, Team, Tier, User
from gpuplatform.accounts.names import time_zone_named, validate_cost_owner_name, validate_team_name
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
    name = forms.CharField(
        label="New team",
        max_length=100,
        validators=[validate_team_name],
        widget=forms.TextInput({"placeholder": "ml-search"}),
    )

    def clean_name(self) -> str:
        name: str = self.cleaned_data["name"]
        if existing := Team.objects.filter(name__iexact=name).first():
            raise ValidationError(f"There is already a team {existing}.")
        return name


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
    name = forms.CharField(label="New cost owner", max_length=200, validators=[validate_cost_owner_name])

    def clean_name(self) -> str:
        name: str = self.cleaned_data["name"]
        if CostOwner.objects.filter(name=name).exists():
            raise ValidationError("That name is taken, by this team or another.")
        return name


class RenameForm(OptimisticLockMixin, forms.Form):
    name = forms.CharField(label="New name")

    def __init__(self, row: Renameable, data: Any) -> None:
        super().__init__(data, initial={"name": str(row)})
        self.row = row

    def clean_name(self) -> str:
        name: str = self.cleaned_data["name"]
        model, field = type(self.row), name_field(self.row)
        if isinstance(self.row, User):
            name = User.normalize_username(name)
        model._meta.get_field(field).run_validators(name)  # type: ignore[union-attr]
        if existing := model.objects.filter(**{f"{field}__iexact": name}).exclude(pk=self.row.pk).first():
            raise ValidationError(f"There is already a {model._meta.verbose_name} {existing}.")
        return name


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

    def clean_email(self) -> str:
        """Single sign-on and `sky launch` recognise nobody by an address that two users share."""
        email: str = self.cleaned_data["email"]
        is_new = email and email.lower() != self.instance.email.lower()
        existing = User.objects.filter(email__iexact=email).first()
        if is_new and existing:
            raise ValidationError(f"{existing} has this address. Give each user their own.")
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
        return time_zone_named(self.cleaned_data["timezone"])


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
