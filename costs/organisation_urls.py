from django.urls import path

from costs.views import imports

app_name = "history"
urlpatterns = [
    path("import/", imports.import_page, name="import"),
    path("retention/", imports.retention_page, name="retention"),
]
