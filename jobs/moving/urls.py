from django.urls import path

from jobs.moving import views

app_name = "moving"
urlpatterns = [path("providers/moving-on/", views.edit, name="edit")]
