from django.urls import path

from jobs.kueue import views

app_name = "kueue"
urlpatterns = [
    path("", views.queues, name="queues"),
    path("<int:cluster_id>/quotas/<str:accelerator>/", views.quotas, name="quotas"),
]
