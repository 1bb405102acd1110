from django.contrib import admin
from django.urls import include, path

from gpuplatform.accounts.views import home

urlpatterns = [
    path("", home.home, name="home"),
    path("admin/", admin.site.urls),
    path("accounts/", include("gpuplatform.accounts.signin.urls")),
    path("", include("gpuplatform.accounts.urls")),
    path("", include("gpuplatform.operations.urls")),
    path("", include("jobs.views.catalog.urls")),
    path("jobs/", include("jobs.urls")),
    path("jobs/", include("jobs.dev.urls")),
    path("", include("jobs.limits.urls")),
    path("", include("jobs.moving.urls")),
    path("datasets/volumes/", include("jobs.volumes.urls")),
    path("", include("jobs.secrets.urls")),
    path("", include("jobs.capacity.urls")),
    path("", include("jobs.spec_templates.urls")),
    path("", include("jobs.sweeps.urls")),
    path("", include("gpuplatform.notifications.urls")),
    path("costs/budgets/", include("costs.budgets.urls")),
    path("costs/", include("costs.urls")),
    path("organisation/", include("costs.organisation_urls")),
    path("reaper/", include("reaper.urls")),
    path("queues/", include("jobs.kueue.urls")),
    path("", include("jobs.sky_launch.urls")),
    path("api/v1/", include("gpuplatform.api_urls")),
]

handler400 = "gpuplatform.web.errors.bad_request"
handler403 = "gpuplatform.web.errors.forbidden"
handler404 = "gpuplatform.web.errors.not_found"
handler429 = "gpuplatform.web.errors.too_many_requests"  # allauth looks for it here
handler500 = "gpuplatform.web.errors.server_error"
