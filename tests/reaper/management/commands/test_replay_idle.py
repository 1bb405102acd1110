"""None of these may use the database."""

from datetime import UTC, datetime
from io import StringIO

import pytest
from django.core.management import CommandError, call_command

from tests.support.gpus import points

HEADER = "job,verdict,warned_at,stopped_at"


def rows(job, *scripts, minutes=130):
    return [
        f"{job},{gpu},{datetime.fromtimestamp(second, UTC):%Y-%m-%dT%H:%M:%SZ},{value}"
        for gpu, script in enumerate(scripts)
        for second, value in points(script, minutes)
    ]


@pytest.fixture
def replay(tmp_path):
    def run(lines, *options, header="job,gpu,time,utilization"):
        (tmp_path / "use.csv").write_text("\n".join([header, *lines]))
        call_command("replay_idle", tmp_path / "use.csv", *options, stdout=(out := StringIO()))
        return out.getvalue().splitlines()

    return run


def test_each_job_gets_a_verdict(replay):
    lines = [
        *rows("idle", lambda m: 90 if m <= 10 else 0),
        *rows("busy", 85),
        *rows("one-of-two", 100, 0),
        *rows("back", lambda m: 90 if m > 100 else 0),
        *rows("gap", lambda m: None if 70 < m < 126 else 0),
        *rows("mig", 0, "[N/A]"),
        *rows("poisoned", lambda m: {50: "NaN", 70: 9223372036854775794}.get(m, 0)),
        *rows("young", 0, minutes=20),
    ]
    assert replay(lines) == [
        HEADER,
        "idle,stop,2026-03-14T10:30:00Z,2026-03-14T10:45:00Z",
        "busy,keep,,",
        "one-of-two,keep,,",
        "back,keep,2026-03-14T10:30:00Z,",
        "gap,unknown,,",
        "mig,unknown,,",
        "poisoned,stop,2026-03-14T10:30:00Z,2026-03-14T10:45:00Z",
        "young,keep,,",
    ]


def test_the_options_set_the_rule_and_rows_may_come_in_any_order(replay):
    options = ["--threshold", "40", "--window", "10", "--grace", "5", "--startup", "0"]
    assert replay(rows("a", 30)[::-1], *options)[1] == "a,stop,2026-03-14T09:10:00Z,2026-03-14T09:15:00Z"


def test_a_scale_of_0_to_1_is_not_compared_with_20(replay):
    with pytest.raises(CommandError, match="--scale"):
        replay(rows("a", 0.9))
    assert replay(rows("a", 0.9), "--scale", "fraction")[1] == "a,keep,,"
    assert replay(rows("a", 0.9), "--scale", "percent")[1].startswith("a,stop")


def test_a_spreadsheets_file_reads_like_the_clean_one(replay):
    clean = rows("a", 2.5)
    saved = [line.replace(",", ";").replace("2.5", "2,5 %") for line in clean]
    assert replay(saved, header="GPU use\n\nJob;GPU;Time;Utilization (%)") == replay(clean)


@pytest.mark.parametrize(
    ("cell", "says"), [("101", "not a percentage"), ("-1", "not a perc"), ("x", "not a num")]
)
def test_a_bad_row_is_named(replay, cell, says):
    with pytest.raises(CommandError, match=rf"use\.csv:3: .*{says}"):
        replay(["a,0,2026-01-01 09:00,5", f"a,0,2026-01-02 09:00,{cell}"])


@pytest.mark.parametrize("option", [["--window", "0"], ["--threshold", "nan"], ["--grace", "-1"]])
def test_a_bad_option_is_refused(replay, option):
    with pytest.raises(CommandError, match="must be from"):
        replay([], *option)


def test_readings_a_century_apart_cost_nothing(replay):
    assert replay(["a,0,2000-01-01 09:00,0", "a,0,2100-01-01 09:00,0"]) == [HEADER, "a,unknown,,"]


def test_a_jobs_name_stays_text_in_a_spreadsheet(replay):
    assert replay(rows("=1+1", 90))[1] == "'=1+1,keep,,"


def test_a_terminal_sees_how_far_it_has_got(replay, capsys, monkeypatch):
    monkeypatch.setattr("sys.stderr.isatty", lambda: True)
    assert replay([*rows("a", 90, minutes=10_000), *rows("b", 90)]) == [HEADER, "a,keep,,", "b,keep,,"]
    shown = capsys.readouterr().err
    assert "Reading lines: " in shown
    assert "Replaying jobs: " in shown


def smi_log(*cells):
    return [
        f"2026/11/03 {9 + minute // 60:02}:{minute % 60:02}:00.123, {index}, {cell}, 61.20 W"
        for minute in range(130)
        for index, cell in enumerate(cells)
    ]


@pytest.mark.parametrize(
    ("cells", "verdict"),
    [
        (["0 %", "3 %"], "stop"),
        (["0", "3"], "stop"),
        (["0 %", "90 %"], "keep"),
        (["0 %", "[N/A]"], "unknown"),
    ],
)
def test_a_log_of_nvidia_smi_is_one_job(replay, cells, verdict):
    [_, job] = replay(smi_log(*cells), header="timestamp, index, utilization.gpu [%], power.draw [W]")
    assert job.startswith(f"nvidia-smi,{verdict},")


def test_any_other_file_must_name_its_jobs(replay):
    with pytest.raises(CommandError, match="no column job"):
        replay(rows("a", 0), header="jbo,gpu,time,utilization")


def test_an_error_of_the_driver_is_no_reading(replay):
    verdicts = replay([*rows("a", "[Unknown Error]"), *rows("e", "ERR!"), *rows("f", 0)])
    assert [line.split(",")[1] for line in verdicts[1:]] == ["unknown", "unknown", "stop"]


def test_an_option_settles_the_order_of_dates(replay):
    lines = [f"a,0,02/03/2026 {9 + minute // 60}:{minute % 60:02},0" for minute in range(130)]
    with pytest.raises(CommandError, match="--date-order"):
        replay(lines)
    assert replay(lines, "--date-order", "mdy")[1].startswith("a,stop,2026-02-03")
