from django.contrib import admin
from django.urls import include, path

from gpuplatform import views

urlpatterns = [
    path("", views.home, name="home"),
    path("healthz", views.healthz, name="healthz"),
    path("admin/", admin.site.urls),
    path("accounts/", include("allauth.urls")),
    path("jobs/", include("jobs.urls")),
    path("api/v1/", include("gpuplatform.api_urls")),
]
