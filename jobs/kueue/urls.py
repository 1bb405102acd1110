from django.urls import path

from jobs.kueue.views.quotas import quotas

app_name = "kueue"
urlpatterns = [path("<int:cluster_id>/quotas/<str:accelerator>/", quotas, name="quotas")]
