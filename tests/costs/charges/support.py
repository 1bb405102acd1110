from datetime import date
from decimal import Decimal

from gpuplatform.accounts.orgfile.apply import apply_file
from tests.costs.support import billed, exported

JUNE, JULY = date(2026, 6, 1), date(2026, 7, 1)
IN_JUNE, IN_JULY = {"from": JUNE, "to": date(2026, 6, 30)}, {"from": JULY, "to": date(2026, 7, 31)}
ONLY_JUNE = "{usd_per_month: 15000, from: 2026-06-01, to: 2026-06-30, unused_to: pro-rata}"


def commit(term=ONLY_JUNE, gpus="{H100: 8}", more="", **options):
    cluster = f"name: lab, infra: slurm/lab, gpus: {gpus}, commitment: {term}{more}"
    return apply_file(f"clusters:\n  - {{{cluster}}}", **options)


def on_lab(org, owner, start, usd, hours=10, **attempt):
    attempt = {"provider": "lab", "cluster": "lab", **attempt}
    return billed(org.engineer, owner, start, hours, str(Decimal(usd) / hours), **attempt)


def two_teams(org, **attempt):
    return (
        on_lab(org, org.ranking, "2026-06-02T00:00", 6000, **attempt),
        on_lab(org, org.detection, "2026-06-20T00:00", 3000, **attempt),
    )


def statement(user, **query):
    return [
        (row["cost_owner"], row["kind"], row["total_usd"]) for row in exported(user, "statement", **query)
    ]
