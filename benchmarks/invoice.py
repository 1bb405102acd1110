"""Loading a month's FOCUS export, from the file to the committed sums, against DuckDB's sum of one column."""

import argparse
import math
import os
import resource
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb

from benchmarks.database import own_server, run, seconds
from benchmarks.targets import Targets
from costs.invoices.files import MAX_THREADS
from costs.invoices.loading import load

ROWS_PER_MACHINE = 200
# Hourly rows, as AWS writes them. Two in five are of 200 cost owners' machines, and two have others' tags.
GENERATE = """
COPY (SELECT 'AWS' AS ProviderName, '123456789012' AS BillingAccountId, 'USD' AS BillingCurrency,
    ((1 + i * 7919 % 1000003) * 0.0000173021)::DECIMAL(18, 10) AS BilledCost, BilledCost AS EffectiveCost,
    BilledCost AS ListCost, BilledCost AS ContractedCost,
    '2026-11-01T00:00:00.000Z' AS BillingPeriodStart, '2026-12-01T00:00:00.000Z' AS BillingPeriodEnd,
    strftime(hour, '%Y-%m-%dT%H:%M:%S.000Z') AS ChargePeriodStart,
    strftime(hour + INTERVAL 1 HOUR, '%Y-%m-%dT%H:%M:%S.000Z') AS ChargePeriodEnd,
    'Usage' AS ChargeCategory, 'Usage-Based' AS ChargeFrequency,
    '$55.04 per On Demand Linux p5.48xlarge Instance Hour' AS ChargeDescription,
    if(i % 2, 'Compute', 'Storage') AS ServiceCategory, 'Amazon Elastic Compute Cloud' AS ServiceName,
    1.0 AS ConsumedQuantity, if(i % 2, 'Hours', 'GB-Months') AS ConsumedUnit,
    1.0 AS PricingQuantity, ConsumedUnit AS PricingUnit, 'us-east-1' AS RegionId,
    'arn:aws:ec2:us-east-1:123456789012:instance/i-' || hex(hash(machine)) AS ResourceId,
    CASE WHEN machine % 5 < 2 THEN json_object(
            'user:showback_cost_owner_ref', 'team' || machine // 5 % 200 || '__research',
            'user:skypilot-cluster-name', 'train-' || machine || '-5a3e01c7')
         WHEN machine % 5 < 4 THEN json_object('user:application', 'shop-' || machine) END AS Tags
    FROM (SELECT i, i * 31 // 2 % {machines} AS machine,
            TIMESTAMP '2026-11-01' + INTERVAL (i * 720 // {rows}) HOUR AS hour FROM range({rows}) AS t(i))
) TO '{path}'"""


def generate(path: Path, rows: int) -> None:
    """In another process, so that its memory is not counted."""
    sql = GENERATE.format(path=path, rows=rows, machines=rows // ROWS_PER_MACHINE)
    subprocess.run([sys.executable, "-c", "import duckdb, sys; duckdb.execute(sys.argv[1])", sql], check=True)


def wall_and_cpu(action: Callable[[], object]) -> tuple[float, float]:
    began = time.process_time()
    return seconds(action), time.process_time() - began


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--format", choices=["csv.gz", "csv", "parquet"], default="csv.gz")
    options = parser.parse_args()
    with Targets() as targets, own_server(), TemporaryDirectory(prefix="benchmark-") as folder:
        path = Path(folder, f"bill.{options.format}")
        generate(path, options.rows)
        ours = wall_and_cpu(lambda: load([(path.name, path)]))
        megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024

        with duckdb.connect() as database:
            database.execute(f"SET threads = {min(MAX_THREADS, len(os.sched_getaffinity(0)))}")
            bare = wall_and_cpu(lambda: database.execute(f"SELECT sum(BilledCost) FROM '{path}'"))
            [(total,)] = database.fetchall()
        [(rows, billed)] = run("SELECT rows, billed_usd FROM costs_invoice")
        assert rows == options.rows
        assert math.isclose(billed, total)

        print(f"{rows:,} rows, {path.stat().st_size / 1e6:,.0f} MB")
        for name, (wall, cpu) in (("load", ours), ("bare sum", bare)):
            print(f"{name}: {wall:.1f} s, {cpu:.1f} s of CPU")
        targets.at_most("load against the bare sum", ours[0] / bare[0], 3)
        targets.at_most("peak memory in MB", megabytes, 1000)


if __name__ == "__main__":
    main()
