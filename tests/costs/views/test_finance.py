from datetime import date

from django.urls import reverse

from costs.finance import statements
from tests.costs.support import at, billed


def test_the_oldest_month_that_is_still_open_is_named(org, client, time_machine):
    time_machine.move_to(at("2027-01-02T12:00"), tick=False)
    billed(org.engineer, org.ranking, "2026-11-14T09:00", 2)
    client.force_login(org.finance)
    page = client.get(reverse("costs:finance")).text
    assert "November 2026</a> is over and not closed yet" in page
    assert "So is 1 more." in page

    statements.close(date(2026, 11, 1), org.finance)
    page = client.get(reverse("costs:finance")).text
    assert "December 2026</a> is over and not closed yet" in page
    assert "So is" not in page
