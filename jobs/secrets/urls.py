from django.urls import path

from jobs.secrets import views

app_name = "secrets"
urlpatterns = [
    path("secrets/", views.overview, name="list"),
    path("secrets/new/", views.new, name="new"),
    path("secrets/<int:secret_id>/", views.detail, name="detail"),
    path("secrets/<int:secret_id>/delete/", views.delete, name="delete"),
]
