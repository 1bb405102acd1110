from django.urls import path

from jobs.dev import views

app_name = "dev"
urlpatterns = [
    path("<int:job_id>/dev/", views.panel, name="panel"),
    path("<int:job_id>/extend/", views.extend, name="extend"),
]
