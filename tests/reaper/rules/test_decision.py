"""The ways in which a reaper ends a healthy job, and those in which it misses an idle one."""

from itertools import pairwise

import pytest
from hypothesis import given, seed, settings
from hypothesis import strategies as st

from reaper.replay.simulation import Replay, replay
from reaper.rules.decision import Condition, Step, Warned, assess, busy_again_after, next_step, warning_at
from reaper.rules.rule import Rule
from reaper.rules.series import Gpu, Series
from tests.support.gpus import T0, gpus_of

RULE = Rule()


def condition(gpus, minute=120, held=None, rule=RULE):
    return assess(gpus, held or len(gpus), T0, T0 + minute * 60, rule).condition


def minutes_of(gpus, rule=RULE, until=180):
    """When it is warned, and when stopped."""
    result = replay(gpus, len(gpus), T0, T0 + until * 60, rule)
    return tuple(moment and (moment - T0) / 60 for moment in (result.warned_at, result.stopped_at))


def test_an_idle_job_is_warned_after_start_up_and_window_and_stopped_after_the_grace():
    assert minutes_of(gpus_of(0, 5)) == (90, 105)


def test_ten_busy_minutes_and_then_nothing_is_stopped():
    assert minutes_of(gpus_of(lambda m: 90 if m <= 10 else 0)) == (90, 105)


@pytest.mark.parametrize(("level", "expected"), [(19.9, Condition.IDLE), (20, Condition.BUSY)])
def test_the_threshold_itself_is_busy(level, expected):
    assert condition(gpus_of(level, every=7)) == expected


def test_a_two_minute_old_job_is_not_idle():
    assert condition(gpus_of(0), minute=2, rule=Rule(startup_minutes=0)) == Condition.STARTING


def test_a_busy_job_whose_readings_end_is_unknown():
    gpus = gpus_of(lambda m: 90 if m <= 60 else None)
    assert condition(gpus, minute=121) == Condition.UNKNOWN
    assert minutes_of(gpus) == (None, None)


@pytest.mark.parametrize(
    "silent",
    [range(62, 118), range(90, 95), range(55, 66), range(115, 200)],
    ids=["56min", "6min", "start", "end"],
)
def test_a_gap_on_one_gpu_makes_the_job_unknown(silent):
    assert condition(gpus_of(0, lambda m: None if m in silent else 0)) == Condition.UNKNOWN


@pytest.mark.parametrize("every", [15, 30, 60, 300])
def test_coverage_does_not_depend_on_the_scrape_interval(every):
    assert condition(gpus_of(0, every=every)) == Condition.IDLE


def test_gpus_that_do_not_report_make_the_job_unknown():
    assert condition(gpus_of(0, 0, 0, 0), held=8) == Condition.UNKNOWN


def test_a_job_that_rests_on_every_fifth_minute_is_averaged_and_not_sampled():
    assert condition(gpus_of(lambda m: 0 if m % 5 < 0.5 else 99, every=15)) == Condition.BUSY


def test_dense_idle_readings_do_not_outweigh_sparse_busy_ones():
    def script(m):
        return 0 if m > 80 else 90 if m % 5 == 0 else None

    assert condition(gpus_of(script, every=5)) == Condition.BUSY


def test_a_long_setup_is_left_out():
    assert minutes_of(gpus_of(lambda m: 0 if m < 85 else 95)) == (None, None)


def test_one_busy_gpu_of_eight_is_waste_and_never_a_stop():
    gpus = gpus_of(100, *[0] * 7)
    assessment = assess(gpus, 8, T0, T0 + 7200, RULE)
    assert (assessment.condition, assessment.mean, assessment.wasted_share) == (
        Condition.PARTIAL,
        12.5,
        7 / 8,
    )
    assert minutes_of(gpus) == (None, None)


def test_full_use_at_idle_power_is_probably_hung_and_never_a_stop():
    hung = gpus_of(100, 100, power=47 / 250 * 100)
    assert condition(hung) == Condition.HUNG
    assert minutes_of(hung) == (None, None)
    assert condition(gpus_of(100, 100, power=85)) == condition(gpus_of(100, 100)) == Condition.BUSY


def test_no_use_at_working_power_is_a_false_reading():
    assert condition(gpus_of(0, power=85)) == Condition.UNKNOWN
    assert condition(gpus_of(0, power=15)) == Condition.IDLE


@pytest.mark.parametrize("back_at", [92, 100, 105])
def test_a_job_that_goes_back_to_work_in_the_grace_is_kept_though_its_hour_is_still_low(back_at):
    assert minutes_of(gpus_of(lambda m: 90 if m >= back_at else 0)) == (90, None)


def test_a_burst_in_the_grace_earns_a_new_window_a_new_warning_and_a_new_grace():
    assert minutes_of(gpus_of(lambda m: 90 if m == 99 else 0)) == (159, 174)


def test_a_job_that_works_now_and_then_is_underused_and_wastes_the_rest():
    gpus = gpus_of(lambda m: 100 if m % 10 == 3 else 0, 0)
    assessment = assess(gpus, 2, T0, T0 + 7200, RULE)
    assert (assessment.condition, assessment.wasted_share) == (Condition.UNDERUSED, 0.95)
    assert minutes_of(gpus) == (None, None)


def test_seconds_of_work_count_by_their_minute():
    assert condition(gpus_of(lambda m: 100 if m == 100 else 0, every=5)) == Condition.IDLE
    assert condition(gpus_of(lambda m: 100 if 100 <= m < 100.25 else 0, every=5)) == Condition.UNDERUSED


def test_work_between_two_sweeps_of_a_short_window_is_seen():
    brief = Rule(window_minutes=0.25, grace_minutes=2, startup_minutes=0)
    assert minutes_of(gpus_of(lambda m: 100 if m % 1 == 0.5 else 0, every=5), brief)[1] is None
    assert minutes_of(gpus_of(0, every=5), brief) == (1, 3)


@seed(20)
@settings(max_examples=60)
@given(
    offset=st.integers(0, 1199),
    level=st.integers(40, 100),
    every=st.sampled_from([5, 15, 30, 60]),
    resting=st.lists(st.integers(0, 3), min_size=1, max_size=4),
)
def test_one_minute_of_work_in_twenty_is_never_stopped_and_three_percent_is(offset, level, every, resting):
    def works(m):
        return level if (round(m * 60) + offset) % 1200 < 60 else resting[0]

    working = gpus_of(works, *resting[1:], minutes=300, every=every)
    assert minutes_of(working, until=300) == (None, None)
    assert {condition(working, minute) for minute in range(90, 300, 30)} == {Condition.UNDERUSED}
    assert minutes_of(gpus_of(3, *resting[1:], every=every)) == (90, 105)


def test_a_server_that_averages_low_but_keeps_getting_bursts_is_not_stopped():
    server = gpus_of(lambda m: 65 if m % 24 < 6 else 0, minutes=600)
    assert assess(server, 1, T0, T0 + 7200, RULE).mean < 20
    assert minutes_of(server, until=600)[1] is None


def test_a_rule_that_would_cut_off_a_server_between_its_bursts_is_shown_to():
    server, end = gpus_of(lambda m: 70 if m % 120 < 10 else 0, minutes=600), T0 + 36_000
    harsh = Rule(threshold=5, window_minutes=30)
    assert busy_again_after(server, replay(server, 1, T0, end, harsh).stopped_at, end, harsh)
    assert not busy_again_after(gpus_of(0), T0 + 6000, end, harsh)


def test_the_mode_decides_how_far_it_goes():
    assert minutes_of(gpus_of(0), Rule(mode="warn")) == (90, None)
    assert minutes_of(gpus_of(0), Rule(mode="off")) == (None, None)


def test_nobody_is_stopped_sooner_than_their_warning_said():
    now = T0 + 7200
    idle = assess(gpus_of(0), 1, T0, now, RULE)
    assert next_step(idle, Warned(now - 3000, None), now, RULE) is Step.WARN
    assert next_step(idle, Warned(now - 60, now + 840), now, Rule(grace_minutes=0)) is Step.NONE


stretches = st.lists(
    st.tuples(st.integers(1, 30), st.sampled_from([None, 0, 0, 0, 0, 0, 0, 3, 19, 20, 21, 60, 100])),
    min_size=3,
    max_size=8,
)
rules = st.builds(
    Rule,
    threshold=st.sampled_from([5, 20, 50]),
    window_minutes=st.sampled_from([10, 20]),
    grace_minutes=st.sampled_from([0, 5, 15]),
    startup_minutes=st.sampled_from([0, 10]),
)


def readings_from(pieces, every):
    levels = [level for length, level in pieces for _ in range(length)]
    found = [(T0 + s, levels[s // 60]) for s in range(0, len(levels) * 60, every)]
    return [(at, level) for at, level in found if level is not None] or [(T0, 0)]


def test_no_job_is_stopped_while_its_last_window_is_busy_or_lacks_coverage():
    stops = []

    @settings(max_examples=150)
    @given(st.lists(stretches, min_size=1, max_size=3), st.sampled_from([15, 60, 200]), rules)
    def holds(scripts, every, rule):
        readings = [readings_from(script, every) for script in scripts]
        gpus = {str(index): Gpu(Series.of(*zip(*one, strict=True))) for index, one in enumerate(readings)}
        end = max(one[-1][0] for one in readings) + 600
        result = replay(gpus, len(gpus), T0, end, rule)
        assert result == sweep_every_minute(gpus, end, rule)
        if (stop := result.stopped_at) is None:
            return
        stops.append(stop)
        assert stop - result.warned_at >= rule.grace
        assert result.warned_at >= T0 + rule.startup + rule.window
        for one in readings:
            window = [
                (stop - rule.window, 0),
                *((at, use) for at, use in one if stop - rule.window < at <= stop),
            ]
            lengths = [later - earlier for earlier, later in pairwise(at for at, _ in window)]
            assert max(*lengths, stop - window[-1][0]) <= 300
            used = sum(length * use for length, (_, use) in zip(lengths, window[1:], strict=True))
            assert used / sum(lengths) < rule.threshold
            if every >= 60:
                since = result.warned_at - rule.window
                assert all(use < rule.threshold for at, use in one if since < at <= stop)

    holds()
    assert len(stops) > 20


def sweep_every_minute(gpus, end, rule):
    """What `replay` must equal, though it skips most sweeps."""
    warned = warned_at = None
    for now in range(int(T0), int(end) + 1, 60):
        step = next_step(assess(gpus, len(gpus), T0, now, rule), warned, now, rule)
        if step is Step.STOP:
            return Replay(warned_at, now)
        if step is Step.WARN:
            warned, warned_at = warning_at(now, rule), now
        elif step is Step.CLEAR:
            warned = None
    return Replay(warned_at)
