from django.urls import include, path
from drf_spectacular.views import SpectacularAPIView

urlpatterns = [
    path("", include("jobs.api_urls")),
    path("", include("costs.budgets.api")),
    path("", include("gpuplatform.notifications.api")),
    path("costs/", include("costs.api")),
    path("", include("reaper.api_urls")),
    path("schema/", SpectacularAPIView.as_view(), name="api-schema"),
]
