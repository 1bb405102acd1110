import pytest

from costs.budgets.models import Budget
from tests.support.browser import sign_in
from tests.support.organisation import PASSWORD


@pytest.mark.browser
@pytest.mark.django_db(transaction=True)
def test_the_list_shows_each_budgets_amount_at_every_width(page, live_server, org):
    Budget.objects.create(team=org.search, usd=4321)
    sign_in(page, live_server.url, "admin1", PASSWORD)
    page.goto(f"{live_server.url}/costs/budgets/")
    for width in (600, 601, 650, 700, 701):
        page.set_viewport_size({"width": width, "height": 800})
        assert page.locator("tbody").inner_text().count("$4,321.00") == 1, width
