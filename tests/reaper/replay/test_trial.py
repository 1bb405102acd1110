from itertools import count
from types import SimpleNamespace

import time_machine

from reaper.replay.trial import try_rules
from reaper.team_rules import TeamRules
from tests.support.gpus import at, gpu_job


def test_a_trial_that_runs_out_of_time_in_a_job_keeps_the_newer_ones_and_counts_the_rest(org, monkeypatch):
    gpu_job(org, 0)
    gpu_job(org, 0, priority="emergency")  # only warned, so each of its minutes is replayed
    newest = gpu_job(org, 0)
    half_a_second_a_look = SimpleNamespace(monotonic=count(step=0.5).__next__)
    with time_machine.travel(at(180), tick=False):
        whole = try_rules(TeamRules.saved())
        for module in ("trial", "simulation"):
            monkeypatch.setattr(f"reaper.replay.{module}.time", half_a_second_a_look)
        cut = try_rules(TeamRules.saved())
    assert (whole.measured_jobs, whole.untried_jobs, len(whole.stops)) == (3, 0, 2)
    assert (cut.measured_jobs, cut.untried_jobs) == (1, 2)
    assert [stop.attempt.job for stop in cut.stops] == [newest]
