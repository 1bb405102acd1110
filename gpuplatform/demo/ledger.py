"""The sample's costs: posted, charged and budgeted, with last month left for finance to close."""

from datetime import timedelta
from decimal import Decimal

from costs import clock, ledger, periods
from costs.charges import adjustments, commitments
from costs.finance import statements
from costs.models import Commitment
from gpuplatform.accounts.changes.first_user import FIRST_TEAM
from gpuplatform.accounts.models import CostOwner, Team, User
from gpuplatform.demo.budgets import add_sample_budgets
from gpuplatform.demo.queues import CLUSTER
from gpuplatform.demo.schedule import DAYS


def add_costs() -> None:
    ledger.post_due()
    today, finance = clock.today(), User.objects.get(username="fin1")
    Commitment.objects.create(
        cluster=CLUSTER, usd_per_month=Decimal(24_000), first_day=today - timedelta(days=DAYS)
    )
    commitments.post_due()
    video, reason = CostOwner.objects.get(name="vision/video"), "Runs lost to a storage outage"
    adjustments.adjust(finance, video, periods.previous_month(today), Decimal(-250), reason)
    last_closed_day = periods.previous_month(today) - periods.DAY
    for month in periods.months(today - timedelta(days=DAYS), last_closed_day):
        statements.close(month, finance)
    add_sample_budgets(Team.objects.exclude(name=FIRST_TEAM))
