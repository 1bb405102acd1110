"""The sample's costs: posted and budgeted, with last month left for finance to close."""

from datetime import timedelta

from costs import clock, ledger, periods
from costs.finance import statements
from gpuplatform.accounts.changes.first_user import FIRST_TEAM
from gpuplatform.accounts.models import Team, User
from gpuplatform.demo.budgets import add_sample_budgets
from gpuplatform.demo.schedule import DAYS


def add_costs() -> None:
    ledger.post_due()
    today, finance = clock.today(), User.objects.get(username="fin1")
    last_closed_day = periods.previous_month(today) - periods.DAY
    for month in periods.months(today - timedelta(days=DAYS), last_closed_day):
        statements.close(month, finance)
    add_sample_budgets(Team.objects.exclude(name=FIRST_TEAM))
