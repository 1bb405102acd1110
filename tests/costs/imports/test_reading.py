from decimal import Decimal

import pytest

from tests.costs.imports.files import gpu_hours, read, refused, usd
from tests.support.workbooks import workbook_of

HEADER = "job_id,gpus,start,end,usd_per_hour\n"
HOUR = "2026-11-14 09:00,2026-11-14 10:00"
NEXT_HOUR = "2026-11-14 10:00,2026-11-14 11:00"


def test_a_year_of_two_digits_needs_the_order():
    text = f"{HEADER}h2,8,26-11-25 22:00,26-11-26 02:00,30\nh1,8,26-11-14 09:00,26-11-14 19:00,30"
    assert [problem.code for problem in refused(text)] == ["ambiguous"]
    assert usd(read(text, date_order="ymd")) == 420


@pytest.mark.parametrize(("cell", "user"), [("N/A", ""), ("NULL", ""), ("nan", "nan")])
def test_a_mark_for_no_value_is_no_user(cell, user):
    assert read(f"user,{HEADER}{cell},1,1,{HOUR},").jobs[0].user == user


def test_start_and_end_share_their_order():
    assert gpu_hours(read(f"{HEADER}a,1,11/12/2026 00:00,11/13/2026 00:00,")) == 24


def test_a_decimal_comma_in_one_column_makes_no_thousands_in_another():
    [problem] = refused(f'{HEADER}m1,"0,5",{HOUR},3.673')
    assert (problem.code, problem.field) == ("ambiguous", "usd_per_hour")
    assert usd(read(f"{HEADER}m1,0.5,{HOUR},3.673")) == Decimal("3.673")


def test_a_time_with_a_dot_has_minutes():
    assert usd(read(f"{HEADER}h1,8,2026-11-14 09.30,2026-11-14 10.15,30")) == Decimal("22.50")


def test_dates_without_times_are_refused():
    problems = refused(f"{HEADER}h1,8,2026-11-14,2026-11-14,30")
    assert ["no time of day" in problem.message for problem in problems] == [True, True]


@pytest.mark.parametrize("times", ["2026-11-14 09:00,2026-11-14 25:00", ","])
def test_a_job_named_sum_is_no_row_of_totals(times):
    assert {problem.line for problem in refused(f"name,{HEADER}fit,t1,1,{HOUR},2\nsum,t2,1,{times},")} == {3}


def test_rows_of_units_and_totals_are_counted():
    history = read(f"{HEADER},count,UTC,UTC,$/h\na,1,{HOUR},2\nTotal,1,,,2")
    assert usd(history) == 2
    assert history.notes == ["Left out 1 row of totals.", "Left out 1 row of units under the header."]


def test_an_encoding_that_is_not_unicode_is_a_guess_until_it_is_named():
    text = f"name,cost_owner,{HEADER}обучение,поиск/ранжир,h1,8,{HOUR},30"
    assert not read(text).encoding_is_guessed
    assert read(f"name,{HEADER}Größe,h1,8,{HOUR},30".encode("cp1252")).encoding_is_guessed
    assert "--encoding" in refused(text.encode("cp1251"))[0].message
    named = read(text.encode("cp1251"), encoding="cp1251")
    assert (named.jobs[0].cost_owner, named.encoding_is_guessed) == ("поиск/ранжир", False)


def test_other_names_for_the_columns_are_read_and_listed():
    history = read(
        "job_id,user,vc,gpu_num,cpu_num,state,submit_time,start_time,end_time\n"
        "1,ana,vcOne,1,4,COMPLETED,2026-11-09 18:00:00,2026-11-09 18:00:00,2026-11-10 04:00:00\n"
        "2,ben,vcTwo,4,16,FAILED,2026-11-09 18:10:00,2026-11-09 18:15:00,2026-11-09 18:30:00\n"
    )
    assert gpu_hours(history) == 11
    assert [(job.cost_owner, job.state) for job in history.jobs] == [
        ("vcOne", "succeeded"),
        ("vcTwo", "failed"),
    ]
    assert history.unread_columns == ["cpu_num", "submit_time"]
    assert "vc as cost_owner, gpu_num as gpus" in history.notes[0]


@pytest.mark.parametrize(
    ("word", "state"),
    [("TIMEOUT", "failed"), ("Killed", "cancelled"), ("archived", "succeeded"), ("", "succeeded")],
)
def test_a_job_ends_as_its_last_attempt_did(word, state):
    [job] = read(f"status,{HEADER}{word},a,1,{NEXT_HOUR},\nPREEMPTED,a,1,{HOUR},").jobs
    assert (job.state, job.ending) == (state, word)


def test_a_row_without_its_times_is_left_out_only_if_its_state_says_why():
    text = f"state,{HEADER}running,a,1,2026-11-14 10:00,,\nfailed,a,1,{HOUR},\n"
    text += f"queued,b,,,,\npending,c,1,{HOUR},\n"
    history = read(text)
    assert [job.job_id for job in history.jobs] == ["c"]
    assert history.notes == [
        "Left out 1 row of jobs that never started.",
        "Left out 1 job still running, for a later import.",
    ]
    [problem] = refused(f"{text}done,d,1,2026-11-14 10:00,,")
    assert (problem.line, problem.field) == (6, "end")


def test_slurms_steps_belong_to_their_job():
    ids = "7101", "7101.batch", "7101.extern", "7101.0"
    history = read(HEADER + "".join(f"{each},4,2026-11-03T09:00,2026-11-03T11:00,8\n" for each in ids))
    assert usd(history) == 16
    assert history.notes == ["Left out 3 rows of Slurm's steps, which are part of their jobs."]


def test_a_step_without_its_job_is_refused():
    assert "not in the file" in refused(f"{HEADER}7101.batch,1,{HOUR},")[0].message


def test_an_id_that_may_be_a_step_is_refused_only_if_it_ran_during_that_job():
    assert len(read(f"{HEADER}1040,1,{HOUR},\n1040.5,1,{NEXT_HOUR},").jobs) == 2
    [problem] = refused(f"{HEADER}1040,1,{HOUR},\n1040.5,1,{HOUR},")
    assert (problem.line, "may be a Slurm step" in problem.message) == (3, True)


def test_an_id_is_one_job_however_a_spreadsheet_wrote_it():
    [job] = read(f"{HEADER}00741,1,{HOUR},\n741.0,1,{NEXT_HOUR},").jobs
    assert (job.job_id, len(job.rows)) == ("00741", 2)
    assert "overlaps line 2" in refused(f"{HEADER}00741,1,{HOUR},\n741,1,{HOUR},")[0].message


def test_a_workbooks_id_is_refused_once_it_has_more_digits_than_a_cell_keeps():
    def with_id(number):
        return workbook_of(jobs=[HEADER.split(",")[:4], [number, 1, *HOUR.split(",")]])

    assert read(with_id(123456789012345)).jobs[0].job_id == "123456789012345"
    assert "lost digits" in refused(with_id(1234567890123456789))[0].message


def test_the_provider_option_fills_only_empty_cells():
    jobs = read(f"cloud,{HEADER}aws,a,1,{HOUR},\n,b,1,{HOUR},", provider="campus").jobs
    assert [(job.rows[0].machines.provider, job.scope) for job in jobs] == [("aws", ""), ("campus", "")]


def test_a_rows_fingerprint_never_changes():
    """Stored imports are matched by it."""
    [job] = read(
        "job_id,user,team,cloud,instance_type,region,spot,gpu_type,gpus,start,end,usd_per_hour\n"
        "1,Ana,Ads,CoreWeave,big,east,yes,nvidia_h100:8,8,2026-11-14T09:00:00.5Z,14.11.2026 12:00,$2.50",
        zone="Europe/Berlin",
    ).jobs
    assert job.fingerprint(job.rows[0]) == "d2eccc47ff33366d"
