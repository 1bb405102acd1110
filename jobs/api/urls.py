from django.urls import path
from rest_framework.routers import SimpleRouter

from jobs.api.sweeps import SweepViewSet
from jobs.api.views import JobViewSet
from jobs.logs import receiving

router = SimpleRouter()
router.register("jobs", JobViewSet, basename="api-job")
router.register("sweeps", SweepViewSet, basename="api-sweep")
urlpatterns = [*router.urls, path("output/", receiving.receive, name="api-output")]
