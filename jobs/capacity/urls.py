from django.urls import path

from jobs.capacity.views import capacity

app_name = "capacity"
urlpatterns = [path("queues/", capacity, name="page")]
