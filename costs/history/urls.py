from django.urls import path

from costs.history import views

app_name = "history"
urlpatterns = [
    path("import/", views.import_page, name="import"),
    path("retention/", views.retention_page, name="retention"),
]
