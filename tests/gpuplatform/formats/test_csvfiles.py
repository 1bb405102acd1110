from datetime import UTC, datetime
from decimal import Decimal
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gpuplatform.core.problems import Refusal
from gpuplatform.formats.csvfiles import MAX_PROBLEMS, Cell, Column, Table

COLUMNS = [
    Column("job_id", required=True),
    Column("start", Cell.TIME, required=True),
    Column("rate", Cell.NUMBER, units=("$",)),
    Column("spot", Cell.FLAG),
]
CLEAN = "job_id,start,rate,spot\na,2026-03-14T09:30:00Z,1234.5,true\nb,2026-03-02T00:00:00Z,,false\n"
MOMENT = datetime(2026, 3, 14, 9, 30, tzinfo=UTC)
VALUES = [["a", MOMENT, Decimal("1234.5"), True], ["b", datetime(2026, 3, 2, tzinfo=UTC), None, False]]


def read(text, **options):
    data = text if isinstance(text, bytes) else text.encode()
    return [values for _, values in Table(data, COLUMNS, **options)]


def problems(text, **options):
    with pytest.raises(Refusal) as refusal:
        read(text, **options)
    return [(problem.line, problem.message) for problem in refusal.value.problems]


def rates(*cells, separator=";"):
    rows = [["job_id", "start", "rate"], *(["a", "2026-01-01", f'"{cell}"'] for cell in cells)]
    return "\n".join(separator.join(row) for row in rows)


def starts(*cells):
    return "job_id;start\n" + "\n".join(f"a;{cell}" for cell in cells)


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN,
        CLEAN.replace("\n", "\r\n").encode("utf-16"),
        CLEAN.replace(",", ";").replace("1234.5", "1.234,5"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ", "),
        CLEAN.replace("\n", ",\n") + ",,,\n  \n",
        CLEAN.replace("job_id,start,rate", "Job ID , START,Rate ($)").replace("true", "TRUE"),
        "sep=;\nUsage, March\n\n" + CLEAN.replace(",", ";"),
        f"```csv\n{CLEAN}```\n",
        CLEAN + "Total,,1234.5,\n",
        CLEAN.replace("b,", "job_id,start,rate,spot\nb,"),
    ],
)
def test_a_file_reads_like_the_clean_one(saved):
    assert read(saved) == VALUES


def test_lines_count_title_rows_and_breaks_inside_cells():
    text = 'Title\n\nstart,job_id\n2026-01-01,"two\nlines"\n\n2026-01-01,b\n'
    assert [line for line, _ in Table(text.encode(), COLUMNS)] == [4, 7]


@pytest.mark.parametrize(
    "written",
    [
        "2026-03-14 09:30",
        "2026-03-14T10:30:00+01:00",
        "2026-03-14 09:30:00 UTC",
        "2026/03/14 9:30",
        "14.03.2026 09:30:00",
        "3/14/26 9:30 AM",
        "14 Mar 2026 04:30 -0500",
        "Sat, March 14, 2026, 09:30",
        "46095.3958333333",
        "1773480600",
        "1773480600000",
    ],
)
def test_a_time_is_read_in_any_spelling(written):
    assert read(starts(written))[0][1] == MOMENT


def test_a_later_row_settles_the_order_of_day_and_month():
    assert read(starts("02/03/2026", "14/03/2026"))[0][1].month == 3
    assert read(starts("02/03/2026", "03/14/2026"))[0][1].month == 2


def test_a_dotted_date_begins_with_its_day_unless_the_file_shows_otherwise():
    assert read(starts("02.03.2026 10:00"))[0][1].month == 3
    assert read(starts("02.03.2026", "03.14.2026"))[0][1].month == 2


@pytest.mark.parametrize("others", [[], ["14/03/2026", "03/14/2026"]])
def test_a_date_with_two_readings_is_named(others):
    [(line, message)] = problems(starts("02/03/2026", *others))
    assert line == 2
    assert "'02/03/2026' is ambiguous" in message


def test_a_time_without_offset_is_in_the_zone_unless_its_clocks_changed_then():
    berlin = ZoneInfo("Europe/Berlin")
    assert read(starts("2026-03-14 10:30"), zone=berlin)[0][1] == MOMENT
    for day, fault in (("10-25", "is ambiguous"), ("03-29", "never was")):
        [(_, message)] = problems(starts(f"2026-{day} 02:30"), zone=berlin)
        assert f"{fault}, as the clocks of Europe/Berlin" in message


@pytest.mark.parametrize(
    ("cells", "separator", "first"),
    [
        (["12,5"], ";", "12.5"),
        (["0,125"], ",", "0.125"),
        (["1,234.5"], ",", "1234.5"),
        (["1\xa0234,5"], ";", "1234.5"),
        (["$ 2.50"], ",", "2.5"),
        (["1.5E+02"], ",", "150"),
        (["１２"], ",", "12"),
        (["1.234"], ",", "1.234"),
        (["1.234", "2,5"], ";", "1234"),
        (["1,234", "2,5"], ";", "1.234"),
        (["1,234", "2.5"], ",", "1234"),
    ],
)
def test_a_number_is_read_by_the_marks_that_the_file_uses(cells, separator, first):
    assert read(rates(*cells, separator=separator))[0][2] == Decimal(first)


@pytest.mark.parametrize("cell", ["1.234", "1,234"])
def test_a_number_with_two_readings_is_named(cell):
    assert "is ambiguous" in problems(rates(cell))[0][1]


@pytest.mark.parametrize("cell", ["NaN", "inf", "1e9999", "1,2,3", "1,234,56", "#DIV/0!", "1_000", "9" * 99])
def test_what_is_no_number_is_refused(cell):
    assert problems(rates(cell))[0][0] == 2


@pytest.mark.parametrize(
    ("text", "line", "says"),
    [
        ("", 1, "is empty"),
        ("job_id,rate\na,1\n", 1, "no column start"),
        ("id,begin,rate\na,2026-01-01,1\n", 1, "no column job_id or start"),
        (b"PK\x03\x04\x14\x00", 1, "Save the sheet as CSV"),
        ("job_id,start,Start\n", 1, "start twice"),
        ("job_id,start,rate\na,2026-01-01,2,5\n", 2, "4 cells"),
        ("job_id,start\na,2026-01-01\n,2026-01-01\n", 3, "job_id is empty"),
        ("job_id,start\na,9999-01-01\n", 2, "outside the years"),
        ("job_id,start\na,31/02/2026\n", 2, "not a date"),
        ('start,job_id\n2026-01-01,"a\n2026-01-01,b\n', 2, "quote"),
    ],
)
def test_a_bad_file_is_refused_with_its_line_and_cause(text, line, says):
    [(at, message)] = problems(text)
    assert at == line
    assert says in message


def test_problems_come_together_up_to_a_limit():
    assert len(problems(starts(*["soon"] * 500))) == MAX_PROBLEMS


@given(st.decimals(0, 10**9, places=2), st.sampled_from([",.", ".,", " ,", "'."]))
def test_grouped_amounts_keep_their_value(amount, marks):
    written = f"{amount:,}".translate(str.maketrans(",.", marks))
    assert read(rates(written))[0][2] == amount


@given(st.text('0123456789,.;:-/ "\nTZe+apm', max_size=40))
def test_any_row_is_read_or_refused(text):
    for row in (f"a,{text}", f"a,2026-01-01,{text}"):
        try:
            assert all(values[1].tzinfo is UTC for values in read(f"job_id,start,rate\n{row}"))
        except Refusal as refusal:
            assert refusal.problems[0].line >= 2  # noqa: PT017


def test_a_nul_byte_is_refused_on_its_line():
    with pytest.raises(Refusal, match="NUL") as refusal:
        Table(CLEAN.replace("\nb,", "\nb\0,").encode(), COLUMNS)
    assert refusal.value.problems[0].line == 3
