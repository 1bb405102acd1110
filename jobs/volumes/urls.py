from django.urls import path

from jobs.volumes import views

app_name = "volumes"
urlpatterns = [
    path("", views.volumes, name="list"),
    path("new/", views.edit, name="new"),
    path("<int:volume_id>/", views.edit, name="edit"),
    path("<int:volume_id>/remove/", views.remove, name="remove"),
]
