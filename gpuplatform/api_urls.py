from django.urls import include, path

from gpuplatform.api import views

urlpatterns = [
    path("", include("jobs.api.urls")),
    path("", include("jobs.secrets.api")),
    path("", include("jobs.capacity.api")),
    path("", include("jobs.spec_templates.api")),
    path("", include("costs.budgets.api")),
    path("", include("gpuplatform.notifications.api")),
    path("costs/", include("costs.api")),
    path("costs/reconciliation/", include("costs.reconciliation_api")),
    path("", include("reaper.api.urls")),
    path("schema/", views.Schema.as_view(), name="api-schema"),
    path("docs/", views.reference, name="api-docs"),
]
