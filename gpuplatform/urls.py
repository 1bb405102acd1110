from django.contrib import admin
from django.urls import include, path

from gpuplatform import views

urlpatterns = [
    path("", views.home, name="home"),
    path("admin/", admin.site.urls),
    path("accounts/", include("gpuplatform.accounts.signin_urls")),
    path("", include("gpuplatform.accounts.urls")),
    path("", include("jobs.catalog.urls")),
    path("jobs/", include("jobs.urls")),
    path("jobs/", include("jobs.dev.urls")),
    path("", include("gpuplatform.notifications.urls")),
    path("costs/budgets/", include("costs.budgets.urls")),
    path("costs/", include("costs.urls")),
    path("organisation/", include("costs.history.urls")),
    path("reaper/", include("reaper.urls")),
    path("queues/", include("jobs.kueue.urls")),
    path("", include("jobs.policy.endpoint.urls")),
    path("api/v1/", include("gpuplatform.api_urls")),
]

handler400 = "gpuplatform.errors.bad_request"
handler403 = "gpuplatform.errors.forbidden"
handler404 = "gpuplatform.errors.not_found"
handler429 = "gpuplatform.errors.too_many_requests"  # allauth looks for it here
handler500 = "gpuplatform.errors.server_error"
