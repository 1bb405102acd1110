from datetime import UTC, date, datetime
from zoneinfo import ZoneInfo

import pytest

from tests.gpuplatform.formats.support import notes, problems, read

MOMENT = datetime(2026, 3, 14, 9, 30, tzinfo=UTC)


def starts(*cells):
    return "job_id;start\n" + "\n".join(f"a;{cell}" for cell in cells)


def days(*cells):
    return starts(*(f"{cell} 09:30" for cell in cells))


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
        "2026-03-14 09.30",
        "20260314T093000Z",
        "2026-03-14t09:30z",
        "2026-03-14 10:30:00 +0100 UTC",
        "Sat Mar 14 09:30:00 UTC 2026",
        "March 14th, 2026 at 9:30\u202fa.m.",
        "14. März 2026, 09:30",
        "14-Mar-26 09:30",
        "2026年3月14日 9:30",
        "1773480600",
        "1773480600000",
    ],
)
def test_a_time_is_read_in_any_spelling(written):
    assert read(starts(written))[0][1] == MOMENT


def test_only_some_cells_may_have_an_offset_seconds_or_fractions():
    cells = "2026-03-14 09:30", "2026-03-14T10:30:00+01:00", "2026-03-14T09:30:00.000Z"
    assert [row[1] for row in read(starts(*cells))] == [MOMENT] * 3


@pytest.mark.parametrize(
    ("cells", "first"),
    [
        (["02/03/2026", "14/03/2026"], date(2026, 3, 2)),
        (["02/03/2026", "03/14/2026"], date(2026, 2, 3)),
        (["02.03.2026"], date(2026, 3, 2)),
        (["02.03.2026", "03.14.2026"], date(2026, 2, 3)),
        (["03/03/2026"], date(2026, 3, 3)),
    ],
)
def test_all_dates_share_the_one_order_that_fits_them(cells, first):
    assert read(days(*cells))[0][1].date() == first


def test_a_note_says_which_order_that_was():
    assert notes(days("02/03/2026", "14/03/2026")) == [
        "Dates were read day first, so '02/03/2026' is 2 March 2026."
    ]


@pytest.mark.parametrize(
    ("cell", "readings"),
    [
        ("02/03/2026", {"dmy": "2 March 2026", "mdy": "3 February 2026"}),
        ("26-11-25", {"dmy": "26 November 2025", "ymd": "25 November 2026"}),
        ("26.11.25", {"dmy": "26 November 2025", "ymd": "25 November 2026"}),
    ],
)
def test_dates_with_two_readings_are_refused_with_both_until_one_is_chosen(cell, readings):
    [problem] = problems(days(cell, cell))
    assert (problem.code, problem.line) == ("ambiguous", 2)
    assert "--date-order" in problem.message
    for order, meaning in readings.items():
        assert f"{meaning} ({order})" in problem.message
        assert f"{read(days(cell), date_order=order)[0][1]:%d %B %Y}".lstrip("0") == meaning


def test_a_date_in_another_order_than_the_rest_is_named():
    [problem] = problems(days("14/03/2026", "03/15/2026", "16/03/2026"))
    assert problem.line == 3
    assert "not written day first" in problem.message


@pytest.mark.parametrize("cell", ["2026-03-14", "14.03.2026", "46095"])
def test_a_date_alone_is_refused(cell):
    assert "no time of day" in problems(starts(cell))[0].message


def test_a_whole_serial_day_among_times_is_midnight():
    assert read(starts("46095", "46095.5"))[0][1] == datetime(2026, 3, 14, tzinfo=UTC)


@pytest.mark.parametrize(
    "cell",
    [
        "2026-03-14 09:30 CET",
        "3/14/26 9:30 AM PST",
        "Sat Mar 14 09:30:00 PDT 2026",
        "2026-03-14T09:30 Asia/Tokyo",
    ],
)
def test_a_named_zone_is_refused_as_such(cell):
    assert "names its time zone" in problems(starts(cell))[0].message


@pytest.mark.parametrize("cell", ["09:30", "9:30:00 AM", "0,3958", "2026-03-14", "46095"])
def test_half_of_a_date_and_time_asks_to_join_the_columns(cell):
    assert "separate columns, join them" in problems(starts(cell))[0].message


@pytest.mark.parametrize(
    "cell", ["2026-03-14 13:30 pm", "2026-03-14 09.75", "2026-03-14+01:00", "at 9:30 or so"]
)
def test_a_time_that_is_not_wholly_understood_is_refused(cell):
    assert "is not a date and time" in problems(starts(cell))[0].message


def test_a_time_without_offset_is_in_the_zone_unless_its_clocks_changed_then():
    berlin = ZoneInfo("Europe/Berlin")
    assert read(starts("2026-03-14 10:30"), zone=berlin)[0][1] == MOMENT
    for day, fault in (("10-25", "is ambiguous"), ("03-29", "never was")):
        [problem] = problems(starts(f"2026-{day} 02:30"), zone=berlin)
        assert f"{fault}, as the clocks of Europe/Berlin" in problem.message
