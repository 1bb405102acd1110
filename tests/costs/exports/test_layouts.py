import io
import json
import re
import subprocess
from codecs import BOM_UTF8
from datetime import date
from decimal import Decimal
from itertools import product
from pathlib import Path

import pytest
from django.core.management import CommandError, call_command

from costs.charges.posting import Source, post
from costs.exports import writing
from costs.finance import corrections, statements
from costs.finance.corrections import Signature
from costs.models import ChargeKind
from gpuplatform.accounts.models import CostOwner, Team
from gpuplatform.runtime.programs import DownloadFailed, from_conda_forge
from tests.costs.support import at, billed, exported, get, rows_of, set_zone
from tests.support.needs import unavailable
from tests.support.organisation import api_as

LAYOUTS = ["records", "daily", "statement", "focus", "summary"]


@pytest.mark.parametrize("text", ["=1+1", "+1", "-1+1", "@SUM(A1)", "\t=1", "\r=1"])
def test_text_that_looks_like_a_formula_stays_text(org, text):
    owner = CostOwner.objects.create(name=text, team=Team.objects.create(name=text))
    org.engineer.username = text
    billed(
        org.engineer,
        owner,
        "2026-01-01T00:00",
        1,
        name=text,
        provider=text,
        accelerator=text,
        zone=text,
        instance_type=text,
    )
    for layout in LAYOUTS:
        (row,) = exported(org.finance, layout)
        assert f"'{text}" in row.values()
        assert text not in row.values()


def test_excel_reads_it_as_utf8_with_commas_and_quotes_in_place(org):
    name = 'größe, "模型"\nv2'
    billed(org.engineer, org.ranking, "2026-01-01T00:00", 1, name=name)
    response = api_as(org.lead).get(
        "/api/v1/costs/export/?from=2026-01-01&to=2026-01-31", HTTP_ACCEPT="text/csv"
    )
    content = b"".join(response.streaming_content)
    assert content.startswith(
        BOM_UTF8 + b"job_id,name,team,cost_owner,user,provider,instance_type,zone,spot,"
    )
    assert rows_of(content)[0]["name"] == name
    assert response["Content-Disposition"] == 'attachment; filename="costs_records_2026-01-01_2026-01-31.csv"'


def test_it_streams_and_a_reader_may_leave_early(org, monkeypatch):
    monkeypatch.setattr(writing, "CHUNK_BYTES", 1000)
    rows = writing.from_sql({"n": "n"}, "FROM generate_series(1, 1000) n", [])
    assert 1000 <= len(next(rows)) < 1010
    rows.close()
    assert Team.objects.count() == 2


@pytest.mark.parametrize("layout", LAYOUTS)
def test_the_command_writes_the_bytes_of_the_route(org, layout):
    billed(org.engineer, org.ranking, "2026-01-31T22:00", 5, name="größe")
    out = io.TextIOWrapper(io.BytesIO(), encoding="ascii")
    call_command("export_costs", "--from", "2026-01-01", "--to", "2026-01-31", "--layout", layout, stdout=out)
    assert out.buffer.getvalue() == get(
        org.finance, "export", layout=layout, **{"from": "2026-01-01", "to": "2026-01-31"}
    )


def test_the_command_counts_its_lines_on_a_terminal(org, capsys, monkeypatch):
    billed(org.engineer, org.ranking, "2026-01-31T22:00", 5)
    monkeypatch.setattr("sys.stderr.isatty", lambda: True)
    call_command("export_costs", stdout=io.TextIOWrapper(io.BytesIO()))
    assert "Lines written: 2" in capsys.readouterr().err


def test_the_command_names_a_bad_date(db):
    with pytest.raises(CommandError, match=r"--from: .* such as 2026-01-31"):
        call_command("export_costs", "--from", "1.1.2026")


@pytest.fixture
def focus_file(org, time_machine):
    """With every kind of use: spot, unpriced, unattributed, without GPUs, and corrected."""
    time_machine.move_to(at("2026-04-10T12:00"), tick=False)
    set_zone("America/New_York")
    job = billed(org.engineer, org.ranking, "2026-03-08T05:00", 23, provider="aws", spot=True)
    billed(org.engineer, org.ranking, "2026-03-31T22:00", 9, None, provider="gcp", estimated=True)
    billed(None, None, "2026-04-01T12:00", 1, "0.10", accelerator="", gpus=0)
    statements.close(date(2026, 3, 1), org.finance)
    corrections.set_rate(job.attempts.all(), Decimal(2), True, Signature(org.finance, "Invoice"))
    return get(org.finance, "export", layout="focus")


def test_focus_has_each_day_in_utc_and_a_correction_in_the_open_period(focus_file):
    rows = rows_of(focus_file)
    names = ("BillingPeriodStart", "ChargePeriodStart", "ChargePeriodEnd", "ChargeClass", "BilledCost")
    assert [[row[name] for name in names] for row in (rows[0], rows[-1])] == [
        ["2026-03-01T05:00:00Z", "2026-03-08T05:00:00Z", "2026-03-09T04:00:00Z", "", "69.000000"],
        ["2026-04-01T04:00:00Z", "2026-03-08T05:00:00Z", "2026-03-09T04:00:00Z", "Correction", "-23.000000"],
    ]


def test_focus_ends_with_the_pricing_category_and_tags(focus_file):
    rows = rows_of(focus_file)
    assert list(rows[0])[-2:] == ["PricingCategory", "Tags"]
    categories = {(row["x_Spot"], row["PricingCategory"]) for row in rows}
    assert categories == {("true", "Dynamic"), ("false", "Standard")}
    assert {row["x_Team"]: row["Tags"] and json.loads(row["Tags"]) for row in rows} == {
        "search": {"showback_cost_owner_ref": "search/ranking", "gpuplatform/team": "search"},
        "unattributed": "",
    }


@pytest.fixture(scope="module")
def focus_validator():
    """It needs Python 3.12, so it has an environment of its own, made once."""
    try:
        programs = from_conda_forge("focus-validator-2.2.1", "python 3.12.*", "pip")
    except DownloadFailed as failure:
        unavailable(f"needs Python 3.12 from conda-forge: {failure}")
    if not (programs / "focus-validator").exists():
        install = [
            programs / "python",
            "-m",
            "pip",
            "install",
            "--quiet",
            "focus-validator==2.2.1",
            "pyarrow<21",
        ]
        if (result := subprocess.run(install, capture_output=True, text=True)).returncode:
            unavailable(f"needs focus-validator from PyPI: {result.stderr[-300:]}")

    def failed_rules(path: Path):
        result = subprocess.run(
            [
                programs / "focus-validator",
                "--data-file",
                path,
                "--validate-version",
                "1.2",
                "--block-download",
            ],
            cwd=programs.parent / "lib/python3.12/site-packages",  # it finds its rules nowhere else
            capture_output=True,
            text=True,
            check=True,
        )
        return set(re.findall(r"^\S+ (\S+): FAIL", result.stdout, re.MULTILINE))

    return failed_rules


@pytest.mark.slow
def test_focus_validator_passes_all_but_its_contradictory_rule(focus_validator, focus_file, tmp_path, org):
    for kind, (month, usd) in product(ChargeKind, [(3, -5), (4, 5)]):
        post(Source(kind), date(2026, month, 1), {org.ranking.pk: Decimal(usd)})
    focus_file = get(org.finance, "export", layout="focus")
    (path := tmp_path / "focus.csv").write_bytes(focus_file)
    assert focus_validator(path) == {"InvoiceId-C-005-C"}

    path.write_bytes(re.sub(b",(Usage-Based|Recurring|One-Time),", b",Sometimes,", focus_file))
    assert any(rule.startswith("ChargeFrequency") for rule in focus_validator(path))
