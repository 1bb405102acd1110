from django.urls import path

from jobs.limits.views import panel, settings

app_name = "limits"
urlpatterns = [
    path("organisation/limits/", settings.overview, name="overview"),
    path("organisation/limits/edit/", settings.edit, name="organisation"),
    path("organisation/limits/teams/<int:team_id>/", settings.edit, name="team"),
    path("organisation/limits/users/<int:user_id>/", settings.edit, name="user"),
    path("jobs/<int:job_id>/limits/", panel.panel, name="panel"),
    path("jobs/<int:job_id>/limits/raise/", panel.raise_limits, name="raise"),
]
