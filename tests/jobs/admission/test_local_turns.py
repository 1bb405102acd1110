from jobs.admission import local_turns
from jobs.states import State
from jobs.sweeps.actions import submit_sweep
from tests.jobs.sweeps.support import end, jobs_of, of_size, sweep_text
from tests.support.fake_backend import launched, work


def test_a_sweep_takes_turns_on_the_local_runner_and_holds_up_no_other_job(org, backend, monkeypatch):
    monkeypatch.setattr(local_turns, "AT_ONCE", 2)
    sweep = submit_sweep(sweep_text(of_size(4)), org.engineer)
    assert launched(org.engineer).state == State.PROVISIONING
    local_turns.move_line()
    assert [job.detail for job in jobs_of(sweep)[2:]] == [local_turns.WAITING] * 2
    end(backend, jobs_of(sweep)[:1])
    local_turns.move_line()
    work()
    assert [job.state for job in jobs_of(sweep)[2:]] == [State.PROVISIONING, State.QUEUED]


def test_an_emergency_sweep_takes_turns_on_the_local_runner_too(org, backend, monkeypatch):
    monkeypatch.setattr(local_turns, "AT_ONCE", 1)
    urgent = "{accelerators: 'H100:1', priority_class: emergency}"
    sweep = submit_sweep(sweep_text(of_size(2), resources=urgent), org.lead)
    work()
    assert [job.state for job in jobs_of(sweep)] == [State.PROVISIONING, State.QUEUED]
