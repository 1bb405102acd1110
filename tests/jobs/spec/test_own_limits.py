from datetime import timedelta
from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gpuplatform.formats.durations import LONGEST, format_duration
from jobs.spec.parse import parse_spec


def parsed(line):
    return parse_spec(f"name: a\nresources: {{}}\nrun: b\n{line}\n")


@pytest.mark.parametrize(
    "written",
    ["90m", "1h30", "1h 30", "1h30m", "1H30M", "1.5h", "1.5 hours", "90min", "1:30:00", "'01:30:00'",
     "0-01:30:00", "5400s", "1 hour and 30 minutes", "1 hr, 30 mins", "９０m", "“90m”"],
)  # fmt: skip
def test_a_duration_is_read_as_people_mean_it(written):
    assert parsed(f"max_duration: {written}").spec.max_duration == timedelta(minutes=90)


@pytest.mark.parametrize(
    ("written", "said"),
    [
        ("10", "Write 10h for hours"),
        ("1:30", "Write 1h30m or 1m30s"),
        ("1M", "minutes or months"),
        ("[1h]", "one value"),
        *(
            (written, "Write it like 90m")
            for written in ["-1h", "0", "0h", "1h75", "30m1h", "1h1h", "1,5h", "1mo", "5ms", "1y", "h", "no",
                            "1e3s", "1:75:00", "4000d", "''", "9" * 5000 + "h"]
        ),
    ],
    ids=lambda text: text[:12],
)  # fmt: skip
def test_a_wrong_duration_gets_an_error_on_its_line(written, said):
    [problem] = parsed(f"max_duration: {written}").problems
    assert (problem.field, problem.line) == ("max_duration", 4)
    assert said in problem.message


@given(
    hours=st.integers(1, 999),
    minutes=st.integers(0, 59),
    layout=st.sampled_from(
        ["{h}h{m}m", "{h}h{m:02}", "{h}:{m:02}:00", "{h} hours {m} min", "{all}min", "{h}H {m}M", "{all} m"]
    ),
    quote=st.sampled_from(["", "'", '"']),
)
def test_every_spelling_of_a_time_reads_the_same(hours, minutes, layout, quote):
    written = layout.format(h=hours, m=minutes, all=hours * 60 + minutes)
    spec = parsed(f"max_duration: {quote}{written}{quote}").spec
    assert spec.max_duration == timedelta(hours=hours, minutes=minutes)


@given(st.integers(1, int(LONGEST.total_seconds())))
def test_what_we_write_reads_back(seconds):
    duration = timedelta(seconds=seconds)
    assert parsed(f"max_duration: {format_duration(duration)}").spec.max_duration == duration


@given(st.lists(st.sampled_from([*"0123456789.,:- +hmsdwMe", "min", "hours"]), max_size=8).map("".join))
def test_any_text_is_a_time_with_a_unit_or_an_error_on_its_line(text):
    result = parsed(f"max_duration: '{text}'")
    if result.spec:
        assert timedelta(seconds=1) <= result.spec.max_duration <= LONGEST
        assert text.count(":") == 2 or any(letter.isalpha() for letter in text)
        assert not text.strip().startswith("-")
    else:
        assert [problem.line for problem in result.problems] == [4]


@pytest.mark.parametrize("written", ["1200.5", "$1200.50", "'1,200.50'", "1200.50 USD"])
def test_a_cost_is_dollars(written):
    assert parsed(f"max_cost: {written}").spec.max_cost == Decimal("1200.50")


@pytest.mark.parametrize("written", ["0", "-5", "2,50", "0.001", "1.500000001", "5k", "€5", ".inf", "9" * 40])
def test_a_wrong_cost_gets_an_error_on_its_line(written):
    assert [(each.field, each.line) for each in parsed(f"max_cost: {written}").problems] == [("max_cost", 4)]


def test_the_labels_that_sky_takes_mean_the_same_here():
    spec = parsed("labels: {max_duration: 10h, max_cost: '500'}").spec
    assert (spec.max_duration, spec.max_cost) == (timedelta(hours=10), 500)
    [problem] = parsed("max_duration: 9h\nlabels: {max_duration: 10h}").problems
    assert (problem.code, problem.line) == ("conflict", 5)
