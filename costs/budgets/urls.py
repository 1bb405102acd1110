from django.urls import path

from costs.budgets.views import pages

app_name = "budgets"
urlpatterns = [
    path("", pages.listing, name="list"),
    path("new/", pages.new, name="new"),
    path("<int:budget_id>/", pages.detail, name="detail"),
    path("<int:budget_id>/delete/", pages.delete, name="delete"),
]
