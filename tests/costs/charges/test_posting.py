from concurrent.futures import ThreadPoolExecutor
from datetime import date
from decimal import Decimal

import pytest
from django.db import DatabaseError, connection, transaction

from costs.charges import commitments
from costs.charges.posting import Source, post, posted
from costs.finance import statements
from costs.models import Charge, ChargeKind

MAY = date(2026, 5, 1)
AWS = Source(ChargeKind.INVOICE_DIFFERENCE, "aws")
LAB = Source(ChargeKind.UNUSED_COMMITMENT, "lab", "lab")


def rows():
    return list(Charge.objects.order_by("id").values_list("day", "cost_owner__name", "usd"))


def test_only_the_difference_is_posted(org):
    ranking, detection = org.ranking.pk, org.detection.pk
    first = {ranking: Decimal("10.0000004"), None: Decimal(-2)}
    assert post(AWS, MAY, first) == {ranking: 10, None: -2}
    assert post(AWS, date(2026, 5, 20), first) == {}
    assert post(AWS, MAY, {ranking: Decimal(7), detection: Decimal(1)}) == {
        ranking: -3,
        detection: 1,
        None: 2,
    }
    assert posted(AWS, MAY) == {ranking: 7, detection: 1}
    assert [(day, usd) for day, _, usd in rows()] == [(MAY, usd) for usd in (10, -2, -3, 1, 2)]
    assert post(AWS._replace(provider="gcp"), MAY, {}) == post(AWS, date(2026, 4, 1), {}) == {}


@pytest.mark.parametrize("source", [AWS, LAB])
def test_a_change_to_a_closed_month_counts_today_and_its_rows_are_final(org, source, monkeypatch):
    monkeypatch.setattr(commitments, "post_due", lambda: None)  # It would take back a charge without a term.
    post(source, MAY, {org.ranking.pk: Decimal(10)})
    statements.close(MAY, org.finance)
    post(source, MAY, {org.ranking.pk: Decimal(4)})
    assert rows() == [(MAY, "search/ranking", 10), (date(2026, 7, 10), "search/ranking", -6)]
    with pytest.raises(DatabaseError, match="Post its difference"), transaction.atomic():
        Charge.objects.filter(day=MAY).delete()


def test_unused_commitment_keeps_one_row_for_an_open_month(org):
    post(LAB, MAY, {org.ranking.pk: Decimal(10), None: Decimal(1)})
    post(LAB, MAY, {org.ranking.pk: Decimal(9)})
    assert rows() == [(MAY, "search/ranking", 9)]


def test_a_change_goes_to_the_team_that_was_charged(org):
    post(AWS, MAY, {org.ranking.pk: Decimal(10)})
    org.ranking.team = org.vision
    org.ranking.save()
    post(AWS, MAY, {})
    assert set(Charge.objects.values_list("team", flat=True)) == {org.search.pk}


@pytest.mark.django_db(transaction=True)
def test_posting_at_once_charges_once(org):
    def post_it(_):
        try:
            return post(AWS, MAY, {org.ranking.pk: Decimal(10)})
        finally:
            connection.close()

    with ThreadPoolExecutor(6) as pool:
        assert sum(map(bool, pool.map(post_it, range(6)))) == 1
    assert rows() == [(MAY, "search/ranking", 10)]
