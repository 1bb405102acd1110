from django.urls import path

from gpuplatform.accounts.views import audit, organisation, teams, tokens, users

app_name = "accounts"
urlpatterns = [
    path("accounts/tokens/", tokens.tokens, name="tokens"),
    path("accounts/tokens/<slug:key>/revoke/", tokens.revoke, name="revoke_token"),
    path("teams/", teams.team_list, name="teams"),
    path("teams/<str:name>/", teams.team_page, name="team"),
    path("teams/<str:name>/rename/", teams.rename_team, name="rename_team"),
    path("teams/<str:name>/delete/", teams.delete_team, name="delete_team"),
    path("teams/<str:name>/members/", teams.add_member, name="add_member"),
    path("teams/<str:name>/members/<int:user_id>/", teams.change_member, name="change_member"),
    path("teams/<str:name>/cost-owners/", teams.add_cost_owner, name="add_cost_owner"),
    path("teams/<str:name>/cost-owners/<int:owner_id>/", teams.change_cost_owner, name="change_cost_owner"),
    path(
        "teams/<str:name>/cost-owners/<int:owner_id>/rename/",
        teams.rename_cost_owner,
        name="rename_cost_owner",
    ),
    path("users/", users.user_list, name="users"),
    path("users/new/", users.new_user, name="new_user"),
    path("users/<int:user_id>/", users.user_page, name="user"),
    path("users/<int:user_id>/rename/", users.rename_user, name="rename_user"),
    path("users/<int:user_id>/teams/", users.join_team, name="join_team"),
    path("users/<int:user_id>/active/", users.change_active, name="change_active"),
    path("users/<int:user_id>/password-link/", users.make_password_link, name="password_link"),
    path("users/<int:user_id>/password-link/revoke/", users.revoke_link, name="revoke_password_link"),
    path("organisation/", organisation.settings_page, name="organisation"),
    path("organisation/file/", organisation.file_page, name="organisation_file"),
    path("audit/", audit.audit_log, name="audit"),
]
