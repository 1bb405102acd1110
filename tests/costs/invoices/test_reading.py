import gzip
import json
from decimal import Decimal
from random import Random

import duckdb
import pytest

from costs.invoices.files import OPTIONAL, opened
from costs.invoices.reading import BillKey, read_bills
from gpuplatform.core.problems import Refusal
from tests.costs.invoices.support import MARCH, bill_row, focus_csv

ROWS = [bill_row("1.25", "search/ranking", "train-1-ab"), bill_row("2.5e-1"), bill_row("-0.5", "R&D")]
PLAIN, LONG = focus_csv(*ROWS), focus_csv(*ROWS * 300)


@pytest.fixture
def read(tmp_path):
    def read(content):
        (tmp_path / "it's [a]*.csv").write_bytes(content)
        return read_bills(tmp_path / "it's [a]*.csv")

    return read


@pytest.fixture
def parquet(tmp_path):
    def parquet(columns="*"):
        (tmp_path / "in.csv").write_bytes(PLAIN)
        with duckdb.connect() as database:
            database.execute(f"COPY (SELECT {columns} FROM '{tmp_path}/in.csv') TO '{tmp_path}/out.parquet'")
        return (tmp_path / "out.parquet").read_bytes()

    return parquet


def test_rows_are_summed_by_their_tags(read):
    [(key, bill)] = read(PLAIN).items()
    assert (key, bill.rows, bill.billed) == (BillKey("aws", "1", MARCH, "USD"), 3, 1)
    assert {tags: line.compute_usd for tags, line in bill.lines.items()} == {
        ("search__ranking", "train-1-ab"): 1.25,
        ("", ""): 0.25,
        ("x____52_26_44", ""): -0.5,
    }


def sums(bills):
    return {key: (bill.rows, bill.billed, bill.lines) for key, bill in bills.items()}


@pytest.mark.parametrize(
    "content",
    [
        gzip.compress(PLAIN[:200]) + gzip.compress(PLAIN[200:]),
        b"\xef\xbb\xbf" + PLAIN.replace(b"\r\n", b"\n"),
        b"March's bill\r\n\r\n" + PLAIN + b",,,,,,,,,,,,\r\n",
        PLAIN.strip(),
        PLAIN.replace(b"BilledCost", b"billed_cost"),
        PLAIN.replace(b":00Z", b"Z"),
        PLAIN.replace(b":00Z", b":00.000+00:00"),
        PLAIN.replace(b"03-01T00:00:00Z", b"02-28T15:00:00Z"),
        PLAIN.replace(b"T10:00:00Z", b"T03:00:00-07:00"),
        PLAIN.replace(b"{}", b"NULL"),
        PLAIN.replace(b"{}", b'"null"'),
        PLAIN.replace(b"AWS", b'"Amazon Web Services, Inc."'),
        *(PLAIN.replace(b"user:", prefix) for prefix in (b"", b"user_", b"resourceTags/user:", b"ns.")),
    ],
    ids=lambda content: "",
)
def test_other_spellings_read_the_same(read, content):
    assert sums(read(content)) == sums(read(PLAIN))


@pytest.mark.parametrize(
    "columns",
    [
        "*",
        "* REPLACE (Tags::JSON::MAP(VARCHAR, VARCHAR) AS Tags, BilledCost::DECIMAL(38, 18) AS BilledCost)",
        "* EXCLUDE (Tags), map_entries(Tags::JSON::MAP(VARCHAR, VARCHAR)) AS x_Labels",
    ],
)
def test_parquet_reads_the_same(read, parquet, columns):
    assert sums(read(parquet(columns))) == sums(read(PLAIN))


def test_sums_are_exact(read):
    random = Random(1)
    amounts = [
        Decimal(random.randrange(-(10**digits), 10**digits)).scaleb(-12) for digits in range(1, 22)
    ] * 9
    [bill] = read(focus_csv(*map(bill_row, amounts), without=OPTIONAL)).values()
    assert bill.billed == bill.lines["", ""].compute_usd == sum(amounts)


def test_a_resources_own_tag_goes_first_and_a_similar_key_is_not_ours(read):
    tags = {
        "resourceTags/showback_cost_owner_ref": "own",
        "accountTag/showback_cost_owner_ref": "inherited",
        "old_skypilot-cluster-name": "other",
    }
    [bill] = read(focus_csv(bill_row(1, Tags=json.dumps(tags)))).values()
    assert list(bill.lines) == [("own", "")]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (PLAIN.splitlines(keepends=True)[0], "no rows"),
        (b"PK\3\4", "not CSV"),
        (PLAIN.decode().encode("utf-16"), "not CSV in UTF-8"),
        (focus_csv(*ROWS, without=["EffectiveCost"]), "lacks EffectiveCost"),
        (PLAIN.replace(b"ServiceCategory", b"BilledCost"), "two columns named BilledCost"),
        (gzip.compress(PLAIN)[:-3], "cut off"),
        (gzip.compress(LONG)[:-40], "gzip stream ends early"),
        (gzip.compress(LONG)[:-8] + bytes(8), "fails gzip's check"),
        (PLAIN.replace(b"Usage,", b"", 1), "fewer cells"),
        (PLAIN.replace(b"AWS", b"AW\xff", 1), "not UTF-8"),
        (PLAIN.replace(b"2.5e-1", b'"1,5"'), "row 2 under the header, BilledCost is '1,5'"),
        (PLAIN.replace(b"2.5e-1,2026", b"NULL,2026"), "row 2 under the header, EffectiveCost is empty"),
        (PLAIN.replace(b"2026-03-01T00:00:00Z", b"01/03/26"), "BillingPeriodStart is '01/03/26'"),
        (PLAIN.replace(b"AWS", b""), "ProviderName is empty"),
        (PLAIN.replace(b"USD,-", b"$,-"), "row 3 under the header, BillingCurrency"),
        (PLAIN.replace(b'ab""}', b"ab"), "row 1 under the header, Tags is"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_damaged_file_is_refused_with_its_cause(read, content, cause):
    with pytest.raises(Refusal, match=cause):
        read(content)


def test_no_cut_within_a_line_goes_unnoticed(read, parquet):
    ends_in_an_amount = focus_csv({**bill_row(1), "Last": "12.57"}, without=["BilledCost"])
    cuts = [PLAIN[:-length] for length in range(3, 190, 7) if b"\n" not in PLAIN[-length - 1 : -length + 2]]
    for content in (*cuts, ends_in_an_amount.replace(b"Last", b"BilledCost")[:-3], parquet()[:-9]):
        with pytest.raises(Refusal, match="cut off"):
            read(content)


def test_too_many_machines_are_refused(tmp_path):
    (tmp_path / "bill").write_bytes(PLAIN)
    with pytest.raises(Refusal, match="tagged machines"):
        read_bills(tmp_path / "bill", max_lines=2)


def test_duckdb_reaches_only_the_file(tmp_path):
    for name in ("bill", "other.csv"):
        (tmp_path / name).write_bytes(PLAIN)
    with opened(tmp_path / "bill") as export, pytest.raises(duckdb.PermissionException):
        export.database.execute(f"FROM read_csv('{tmp_path}/other.csv')")
