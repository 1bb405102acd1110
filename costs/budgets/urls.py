from django.urls import path

from costs.budgets.views import approval, pages

app_name = "budgets"
urlpatterns = [
    path("", pages.listing, name="list"),
    path("new/", pages.new, name="new"),
    path("of-job/<int:job_id>/", approval.panel, name="of-job"),
    path("<int:budget_id>/", pages.detail, name="detail"),
    path("<int:budget_id>/delete/", pages.delete, name="delete"),
]
