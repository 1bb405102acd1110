from django.urls import path

from costs.budgets import views

app_name = "budgets"
urlpatterns = [
    path("", views.listing, name="list"),
    path("new/", views.new, name="new"),
    path("<int:budget_id>/", views.detail, name="detail"),
    path("<int:budget_id>/delete/", views.delete, name="delete"),
]
