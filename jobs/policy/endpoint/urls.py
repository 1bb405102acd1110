from django.urls import path

from jobs.policy.endpoint.install import ROUTE
from jobs.policy.endpoint.views import admin_policy

urlpatterns = [path(ROUTE, admin_policy)]
