from django.urls import path
from rest_framework.routers import SimpleRouter

from reaper import api
from reaper.sampler import reports

router = SimpleRouter()
router.register("reaper/idle", api.IdleViewSet, basename="api-reaper-idle")
router.register("reaper/stops", api.StopViewSet, basename="api-reaper-stop")
urlpatterns = [
    *router.urls,
    path("reaper/waste/", api.WasteView.as_view(), name="api-reaper-waste"),
    path("reaper/readings/", reports.receive, name="api-reaper-readings"),
]
