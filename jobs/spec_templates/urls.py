from django.urls import URLPattern

app_name = "spec_templates"
urlpatterns: list[URLPattern] = []
