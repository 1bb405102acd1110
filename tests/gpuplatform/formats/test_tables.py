from datetime import UTC, datetime
from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gpuplatform.core.problems import MAX_PROBLEMS, Refusal
from tests.gpuplatform.formats.support import problems, read, table_of

CLEAN = "job_id,start,rate,spot\na,2026-03-14T09:30:00Z,1234.5,true\nb,2026-03-02T00:00:00Z,,false\n"
MOMENT = datetime(2026, 3, 14, 9, 30, tzinfo=UTC)
VALUES = [["a", MOMENT, Decimal("1234.5"), True], ["b", datetime(2026, 3, 2, tzinfo=UTC), None, False]]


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
    text = 'Title\n\nstart,job_id\n2026-01-01 09:00,"two\nlines"\n\n2026-01-01 09:00,b\n'
    assert [line for line, _ in table_of(text)] == [4, 7]


@pytest.mark.parametrize(
    ("text", "line", "says"),
    [
        (CLEAN.replace("\nb,", "\nb\0,"), 3, "NUL"),
        ("", 1, "is empty"),
        ("job_id,rate\na,1\n", 1, "no column start"),
        ("id,begin,rate\na,2026-01-01 09:00,1\n", 1, "no column job_id or start"),
        (b"PK\x03\x04\x14\x00", 1, "Save it as .xlsx"),
        ("job_id,start,Start\n", 1, "start twice"),
        ("job_id,start,rate\na,2026-01-01 09:00,2,5\n", 2, "4 cells"),
        ("job_id,start\na,2026-01-01 09:00\n,2026-01-01 09:00\n", 3, "job_id is empty"),
        ("job_id,start\na,9999-01-01 09:00\n", 2, "outside the years"),
        ("job_id,start\na,31/02/2026 09:00\n", 2, "not a date"),
        ('start,job_id\n2026-01-01 09:00,"a\n2026-01-01 09:00,b\n', 2, "quote"),
    ],
)
def test_a_bad_file_is_refused_with_its_line_and_cause(text, line, says):
    [problem] = problems(text)
    assert problem.line == line
    assert says in problem.message


def test_problems_come_together_up_to_a_limit():
    assert len(problems("job_id,start\n" + "a1,soon\n" * 500)) == MAX_PROBLEMS


def test_an_encoding_can_be_named():
    data = CLEAN.replace("\na,", "\nпоиск,").encode("cp1251")
    assert read(data, encoding="windows-1251")[0][0] == "поиск"


@pytest.mark.parametrize(
    ("encoding", "line", "says"),
    [("utf-8", 2, "not text in 'utf-8'"), ("klingon", 1, "not a known"), ("hex", 1, "not a known")],
)
def test_an_encoding_that_does_not_fit_is_refused(encoding, line, says):
    [problem] = problems(CLEAN.replace("\na,", "\nпоиск,").encode("cp1251"), encoding=encoding)
    assert problem.line == line
    assert says in problem.message


@given(st.text('0123456789,.;:-/ "\nTZe+apm', max_size=40))
def test_any_row_is_read_or_refused(text):
    for row in (f"a,{text}", f"a,2026-01-01 09:00,{text}"):
        try:
            assert all(values[1].tzinfo is UTC for values in read(f"job_id,start,rate\n{row}"))
        except Refusal as refusal:
            assert refusal.problems[0].line >= 2  # noqa: PT017
