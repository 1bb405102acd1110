from django.urls import path

from jobs.sky_launch.install import ROUTE
from jobs.sky_launch.page import rollout
from jobs.sky_launch.views import admin_policy

urlpatterns = [
    path(ROUTE, admin_policy),
    path("organisation/sky-launch/", rollout, name="sky-launch"),
]
