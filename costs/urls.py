from django.urls import path

from costs.views import records, spend

app_name = "costs"
urlpatterns = [
    path("", spend.organisation, name="organisation"),
    path("me/", spend.own, name="own"),
    path("teams/<path:name>/", spend.team, name="team"),
    path("records/", records.listing, name="records"),
    path("export/", records.export, name="export"),
    path("jobs/<int:job_id>/", records.job_panel, name="job-panel"),
]
