from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.gpuplatform.formats.support import notes, problems, read


def rates(*cells, separator=";", gpus="1"):
    rows = [["a", "2026-01-01 09:00", f'"{cell}"', f'"{gpus}"'] for cell in cells]
    return "\n".join(separator.join(row) for row in [["job_id", "start", "rate", "gpus"], *rows])


@pytest.mark.parametrize(
    ("cells", "separator", "first"),
    [
        (["12,5"], ";", "12.5"),
        (["0,125"], ",", "0.125"),
        (["1,234.5"], ",", "1234.5"),
        (["1\xa0234,5"], ";", "1234.5"),
        (["$ 2.50"], ",", "2.5"),
        (["$ -"], ",", "0"),
        (["1.5E+02"], ",", "150"),
        (["１２"], ",", "12"),
        (["1.234"], ",", "1.234"),
        (["1.234", "2,5"], ";", "1234"),
        (["1,234", "2,5"], ";", "1.234"),
        (["1,234", "2.5"], ",", "1234"),
    ],
)
def test_a_number_is_read_by_the_marks_that_its_column_uses(cells, separator, first):
    assert read(rates(*cells, separator=separator))[0][2] == Decimal(first)


@pytest.mark.parametrize(
    ("cell", "separator", "gpus"),
    [
        ("1.234", ";", "1"),
        ("1,234", ";", "1"),
        ("1,234", ",", "0.5"),
        ("1.234", ",", "0,5"),
        ("1.234", "\t", "1"),
    ],
)
def test_a_column_with_two_readings_is_refused_once_with_both(cell, separator, gpus):
    text = rates(cell, cell, separator=separator, gpus=gpus)
    [problem] = problems(text)
    assert (problem.code, problem.line) == ("ambiguous", 2)
    assert all(part in problem.message for part in ("1.234 with", "1234 with", "--decimal-mark"))


def test_a_file_that_mixes_marks_is_not_steered_to_thousands():
    [problem] = problems(rates("3.673", gpus="0,5"))
    assert "so correct the cell, or choose that mark (--decimal-mark) if you do mean 3673" in problem.message


def test_another_currency_is_named_as_the_cause():
    assert "is not in US dollars" in problems(rates("€3.50"))[0].message


def test_the_option_settles_it_and_must_fit_every_cell():
    assert read(rates("1.234"), decimal_mark=",")[0][2] == 1234
    assert read(rates("1.234"), decimal_mark=".")[0][2] == Decimal("1.234")
    assert "not written with a decimal comma" in problems(rates("1.5"), decimal_mark=",")[0].message


def test_another_column_may_show_that_a_mark_is_decimal():
    assert notes(rates("1,234", gpus="0,5")) == ["rate was read with a decimal comma, so '1,234' is 1.234."]


def test_a_cell_with_another_mark_than_its_column_is_named():
    assert [problem.line for problem in problems(rates("2,5", "1.5", "3,5"))] == [3]


@pytest.mark.parametrize(
    "cell", ["NaN", "inf", "1e9999", "1,2,3", "1,234,56", "1 2", "1 234,567.5", "#DIV/0!", "1_000", "9" * 99]
)
def test_what_is_no_number_is_refused(cell):
    assert "is not a number" in problems(rates(cell))[0].message


@given(st.decimals(0, 10**9, places=2), st.sampled_from([",.", ".,", " ,", "'."]))
def test_grouped_amounts_keep_their_value(amount, marks):
    written = f"{amount:,}".translate(str.maketrans(",.", marks))
    assert read(rates(written))[0][2] == amount
