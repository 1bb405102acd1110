from django.urls import path
from rest_framework.routers import SimpleRouter

from reaper.api import views
from reaper.sampler import reports

router = SimpleRouter()
router.register("reaper/idle", views.IdleViewSet, basename="api-reaper-idle")
router.register("reaper/stops", views.StopViewSet, basename="api-reaper-stop")
urlpatterns = [
    *router.urls,
    path(
        "reaper/jobs/<int:job_id>/put-under-rules/",
        views.PutUnderRulesView.as_view(),
        name="api-reaper-put-under-rules",
    ),
    path("reaper/waste/", views.WasteView.as_view(), name="api-reaper-waste"),
    path("reaper/readings/", reports.receive, name="api-reaper-readings"),
]
