"""The `tier`, `timezone`, `users` and `sso_groups` keys."""

from collections import Counter
from typing import Any

from django.contrib.auth.hashers import make_password
from django.db.models.functions import Lower
from rest_framework import serializers

from gpuplatform.accounts.changes.renaming import check_was_not_renamed
from gpuplatform.accounts.changes.tier import change_tier, describe_change
from gpuplatform.accounts.changes.users import set_active
from gpuplatform.accounts.models import GroupRule, Organisation, Role, Team, Tier, User
from gpuplatform.accounts.names import check_email_is_free, time_zone_named
from gpuplatform.accounts.orgfile.fields import Choice, Name
from gpuplatform.accounts.orgfile.section import Run, Section, only_match
from gpuplatform.formats.spelling import as_keyword
from gpuplatform.formats.yamlschema import Path


class TierSection(Section):
    key = "tier"
    field = Choice(Tier.values)

    def apply(self, value: str, run: Run) -> None:
        was = Organisation.current().tier
        if value != was:
            run.changed(describe_change(was, change_tier(value, run.actor)))


class TimeZoneField(serializers.CharField):
    def to_internal_value(self, data: Any) -> str:
        return time_zone_named(as_keyword(super().to_internal_value(data)[:100]))


class TimezoneSection(Section):
    key = "timezone"
    field = TimeZoneField()

    def apply(self, value: str, run: Run) -> None:
        run.update(Organisation.current(), "the organisation", timezone=value)


class UserItem(serializers.Serializer[Any]):
    username = Name(max_length=150, validators=[User.username_validator])
    email = serializers.EmailField(max_length=254, required=False, allow_blank=True)
    role = Choice(Role.values, required=False)
    active = serializers.BooleanField(required=False)


class UsersSection(Section):
    key = "users"
    field = UserItem()
    many = True

    def __init__(self) -> None:
        self.new_addresses: dict[Path, User] = {}

    def apply(self, value: dict[str, Any], run: Run) -> None:
        name = User.normalize_username(value["username"])
        if not run.once(f"User {name.lower()}", "username"):
            return
        given = {key: value[key] for key in ("email", "role") if key in value}
        user = only_match(User.objects.filter(username__iexact=name))
        old_address = user.email if user else ""
        if user is None:
            with run.reporting("username"):
                check_was_not_renamed(User, name)
            user = User.objects.create(username=name, password=make_password(None), **given)
            address = f", with the address {user.email}" if user.email else ""
            run.changed(f"Created user {name}, as {user.role}{address}.")
        active = value.get("active", user.is_active)
        if user == run.actor and not (active and given.get("role", user.role) == user.role):
            run.problem("You cannot change your own role or deactivate yourself. Ask another admin.")
            return
        run.update(user, f"user {user}", **given)
        if user.email and user.email.lower() != old_address.lower():
            self.new_addresses[(*run.path, "email")] = user
        if "role" in given and user.role_before_group:
            User.objects.filter(pk=user.pk).update(role_before_group="")
            run.changed(f"The role of user {user} no longer follows a group.")
        if active != user.is_active:
            set_active(user, active, run.actor)
            run.changed(f"{'Reactivated' if active else 'Deactivated'} user {user}.")

    def finish(self, run: Run) -> None:
        """Addresses are checked last, so that two users can swap theirs. An older clash is only a warning."""
        for path, user in self.new_addresses.items():
            with run.reporting(*path):
                check_email_is_free(user, user.email)
        addresses = User.objects.exclude(email="").values_list(Lower("email"), flat=True)
        for address, users in sorted(Counter(addresses).items()):
            if users > 1:
                run.notes.append(
                    f"{users} users share {address}, so single sign-on and `sky launch` cannot tell them "
                    "apart by it. Give each their own."
                )


class GroupItem(serializers.Serializer[Any]):
    group = serializers.CharField(max_length=300)
    role = Choice(Role.values, default="")
    team = serializers.CharField(default="")
    lead = serializers.BooleanField(default=False)


class GroupsSection(Section):
    key = "sso_groups"
    field = GroupItem()
    many = True

    def apply(self, value: dict[str, Any], run: Run) -> None:
        team = run.find(Team, value["team"], "team") if value["team"] else None
        if value["team"] and team is None:
            return
        lookup = {"group": value["group"], "team": team}
        values = {"role": value["role"], "is_lead": value["lead"]}
        rule = GroupRule(**lookup, **values)
        with run.reporting("lead"):
            rule.clean()
        if run.once(f"Group {rule}"):
            run.upsert(GroupRule, f"sign-on group {rule}", lookup, **values)
