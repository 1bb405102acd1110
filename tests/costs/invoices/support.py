import csv
import io
import json
from datetime import date, datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

from costs.invoices import loading, reconciling
from jobs.spec.labels import encode_label

MARCH = date(2026, 3, 1)


def bill_row(usd, owner="", machine="", start="2026-03-10T10:00", hours=1, **cells):
    """A row of AWS's bill, for one machine and so many hours."""
    start = datetime.fromisoformat(start)
    tags = {"showback_cost_owner_ref": owner and encode_label(str(owner)), "skypilot-cluster-name": machine}
    return {
        "ProviderName": "AWS",
        "BillingAccountId": "1",
        "BillingCurrency": "USD",
        "BilledCost": usd,
        "EffectiveCost": usd,
        "BillingPeriodStart": f"{start:%Y-%m}-01T00:00:00Z",
        "ChargePeriodStart": f"{start:%Y-%m-%dT%H:%M}:00Z",
        "ChargePeriodEnd": f"{start + timedelta(hours=hours):%Y-%m-%dT%H:%M}:00Z",
        "ChargeCategory": "Usage",
        "ServiceCategory": "Compute",
        "ConsumedQuantity": hours,
        "ConsumedUnit": "Hours",
        "Tags": json.dumps({f"user:{key}": value for key, value in tags.items() if value}),
        **cells,
    }


def focus_csv(*rows, without=()):
    text = io.StringIO()
    writer = csv.DictWriter(text, [name for name in rows[0] if name not in without], extrasaction="ignore")
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue().encode()


def load_files(*contents, **options):
    with TemporaryDirectory() as folder:
        paths = [Path(folder, f"part-{number}") for number in range(len(contents))]
        for path, content in zip(paths, contents, strict=True):
            path.write_bytes(content)
        return loading.load([(path.name, path) for path in paths], **options)


def load_rows(*rows, **options):
    return load_files(focus_csv(*rows), **options)


def march():
    [provider] = reconciling.reconcile(MARCH)
    return provider
