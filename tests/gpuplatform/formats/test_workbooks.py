from datetime import UTC, datetime
from decimal import Decimal
from io import BytesIO
from zipfile import ZIP_DEFLATED, ZipFile

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gpuplatform.core.problems import Refusal
from tests.gpuplatform.formats.support import problems, read
from tests.support.workbooks import workbook_of

HEADER = ["job_id", "start", "rate", "spot"]
START = datetime.fromisoformat("2026-03-14 09:30")
ROWS = [HEADER, [1041.0, START, 3.673, True]]
VALUES = [["1041", START.replace(tzinfo=UTC), Decimal("3.673"), True]]


def edited(data, old, new):
    file = BytesIO()
    with ZipFile(BytesIO(data)) as original, ZipFile(file, "w", ZIP_DEFLATED) as copy:
        for name in original.namelist():
            copy.writestr(name, original.read(name).replace(old, new))
    return file.getvalue()


@pytest.mark.parametrize("from_1904", [False, True])
def test_typed_cells_keep_their_values_whatever_the_options(from_1904):
    data = workbook_of(jobs=[["Usage"], [], *([None, *row] for row in ROWS)], from_1904=from_1904)
    assert read(data, decimal_mark=",", date_order="mdy") == VALUES


@pytest.mark.parametrize(("from_1904", "days"), [(False, 46095.5), (True, 44633.5)])
def test_a_date_that_lost_its_format_counts_from_the_workbooks_own_epoch(from_1904, days):
    [row] = read(workbook_of(jobs=[HEADER, ["a", days]], from_1904=from_1904))
    assert row[1] == datetime(2026, 3, 14, 12, tzinfo=UTC)


def test_midnight_is_a_time_only_among_other_times():
    midnight = ["a", START.replace(hour=0, minute=0)]
    assert read(workbook_of(jobs=[*ROWS, midnight]))[1][1] == datetime(2026, 3, 14, tzinfo=UTC)
    assert "no time of day" in problems(workbook_of(jobs=[HEADER, midnight]))[0].message


def test_dates_that_a_spreadsheet_only_half_understood_are_refused():
    [problem] = problems(workbook_of(jobs=[*ROWS, ["a", "03/14/2026 09:30"]]))
    assert "may have swapped day and month" in problem.message


def test_a_formula_gives_its_result():
    assert read(workbook_of(jobs=[HEADER, ["a", START, ("=0.1+0.2", 0.1 + 0.2)]]))[0][2] == Decimal("0.3")


@pytest.mark.parametrize("column", [0, 2])
def test_an_error_cell_is_not_taken_for_an_empty_one(column):
    row = ["a", START, 1]
    row[column] = ("=1/0", "#DIV/0!")
    [problem] = problems(workbook_of(jobs=[["Usage"], [], HEADER, row]))
    assert (problem.line, problem.field) == (4, HEADER[column])
    assert "#DIV/0!" in problem.message


def test_a_formula_that_was_never_calculated_is_not_either():
    data = edited(workbook_of(jobs=[HEADER, ["a", START, ("=2*3", 6)]]), b"<v>6</v>", b"<v/>")
    assert "#UNCALCULATED" in problems(data)[0].message


def test_the_one_visible_sheet_with_the_columns_is_read():
    assert read(workbook_of(about=[["Our usage"]], empty=[], jobs=ROWS, old=ROWS, hidden=["old"])) == VALUES


def test_among_several_the_sheet_must_be_named():
    data = workbook_of(March=ROWS, April=[HEADER, ["b", START]])
    for options in ({}, {"sheet": "May"}):
        [problem] = problems(data, **options)
        assert problem.code == "ambiguous"
        assert "(--sheet): 'March', 'April'" in problem.message
    assert read(data, sheet="april")[0][0] == "b"


def test_a_small_file_that_unpacks_to_a_huge_one_is_refused(monkeypatch):
    monkeypatch.setattr("gpuplatform.formats.workbooks.MAX_UNPACKED_MEGABYTES", 1)
    data = edited(workbook_of(jobs=ROWS), b"<sheetData>", b"<sheetData>" + b" " * 2**20)
    assert len(data) < 10_000
    assert problems(data)[0].code == "too_large"


def test_so_is_a_sheet_with_a_cell_in_a_far_corner():
    data = workbook_of(jobs=[*ROWS, *[[]] * 5000, [None] * 16_000 + ["x"]])
    understated = edited(data, b'ref="A1:WQK5003"', b'ref="A1"')
    assert all("reaches to cell WQK5003" in problems(each)[0].message for each in (data, understated))


def test_a_cell_that_is_only_formatted_does_not_make_a_sheet_vast():
    plain = workbook_of(jobs=ROWS)
    formatted = edited(plain, b"</sheetData>", b'<row r="99999"><c r="XFD99999" s="0"/></row></sheetData>')
    assert read(formatted) == read(plain)


@given(st.integers(0, 5000), st.binary(max_size=4))
def test_a_damaged_workbook_is_refused_or_reads_the_same(at, junk):
    data = workbook_of(jobs=ROWS)
    try:
        values = read(data[:at] + junk + data[at + 2 :])
    except Refusal:
        return
    assert values == VALUES
