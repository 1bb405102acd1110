from django.urls import path

from costs.views import imports, retention

app_name = "history"
urlpatterns = [
    path("import/", imports.listing, name="import"),
    path("import/uploads/<int:upload_id>/", imports.upload, name="upload"),
    path("import/<int:import_id>/undo/", imports.undo_import, name="undo-import"),
    path("retention/", retention.page, name="retention"),
    path("retention/export/<int:days>/", retention.export, name="retention-export"),
]
