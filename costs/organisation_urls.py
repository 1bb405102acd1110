from django.urls import path

from costs.views import imports, retention

app_name = "history"
urlpatterns = [
    path("import/", imports.import_page, name="import"),
    path("retention/", retention.page, name="retention"),
    path("retention/export/<int:days>/", retention.export, name="retention-export"),
]
