from django.urls import path

from costs.views import corrections, finance, records, spend

app_name = "costs"
urlpatterns = [
    path("", spend.organisation, name="organisation"),
    path("me/", spend.own, name="own"),
    path("teams/<path:name>/", spend.team, name="team"),
    path("records/", records.listing, name="records"),
    path("export/", records.export, name="export"),
    path("jobs/<int:job_id>/", records.job_panel, name="job-panel"),
    path("jobs/<int:job_id>/owner/", corrections.job_owner, name="job-owner"),
    path("jobs/<int:job_id>/attempts/<int:number>/", corrections.attempt, name="correct-attempt"),
    path("finance/", finance.month, name="finance"),
    path("finance/close/", finance.close, name="close"),
    path("finance/rate/", corrections.set_rate, name="set-rate"),
    path("finance/owner/", corrections.assign_owner, name="assign-owner"),
    path("finance/estimates/", corrections.accept_estimates, name="accept-estimates"),
]
