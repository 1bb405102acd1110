from django.urls import path

from gpuplatform.operations.views import health

urlpatterns = [path("organisation/health/", health, name="health")]
