from django.urls import path

from jobs.sweeps import views

app_name = "sweeps"
urlpatterns = [
    path("jobs/sweeps/<int:sweep_id>/", views.detail, name="detail"),
    path("jobs/sweeps/<int:sweep_id>/stop/", views.stop, name="stop"),
    path("jobs/sweeps/<int:sweep_id>/run-failed/", views.run_failed, name="run-failed"),
]
