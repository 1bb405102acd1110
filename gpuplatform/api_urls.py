from django.urls import include, path

from gpuplatform.openapi import views

urlpatterns = [
    path("", include("jobs.api_urls")),
    path("", include("costs.budgets.api")),
    path("", include("gpuplatform.notifications.api")),
    path("costs/", include("costs.api")),
    path("", include("reaper.api_urls")),
    path("schema/", views.Schema.as_view(), name="api-schema"),
    path("docs/", views.reference, name="api-docs"),
]
