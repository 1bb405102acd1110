from gpuplatform.accounts.access import is_admin
from gpuplatform.accounts.orgfile import organisation, teams
from gpuplatform.accounts.signin import doctor
from gpuplatform.core.hooks import Hooks, NavigationItem

hooks = Hooks(
    links=[
        NavigationItem("Manage", 10, "Teams", "accounts:teams"),
        NavigationItem("Manage", 20, "Users", "accounts:users", shown_to=is_admin),
        NavigationItem("Manage", 50, "Organisation", "accounts:organisation", shown_to=is_admin),
        NavigationItem("Manage", 60, "Audit log", "accounts:audit", shown_to=is_admin),
        NavigationItem("You", 20, "API tokens", "accounts:tokens"),
        NavigationItem("You", 40, "Password", "account_change_password"),
    ],
    checks={"oidc": doctor.single_sign_on},
    file_sections=[
        organisation.TimezoneSection,
        organisation.TierSection,
        organisation.UsersSection,
        teams.TeamsSection,
        organisation.GroupsSection,
    ],
)
