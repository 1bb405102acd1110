import pytest

from jobs.backends.base import BackendError
from jobs.backends.skypilot import server as server_module
from tests.support.scripted_skypilot import Failure


def ask(scripted, seconds=60):
    return scripted.backend.server.call("/status", seconds)


def time_out(scripted, times):
    scripted.is_overloaded = True
    for _ in range(times):
        with pytest.raises(BackendError, match="in time"):
            ask(scripted, seconds=1)
    scripted.is_overloaded = False


def test_a_question_that_times_out_is_cancelled_and_none_is_queued_behind_it(scripted):
    time_out(scripted, 3)
    assert [path for path, *_ in scripted.calls] == ["/status", "/api/cancel"]
    assert scripted.sent("/api/cancel")[0]["request_ids"] == scripted.queued[:1]
    scripted.queued.clear()
    assert ask(scripted) == []


def test_questions_go_on_after_a_restart_that_forgot_the_cancel(scripted):
    time_out(scripted, 1)
    scripted.queued.clear()
    scripted.results.clear()
    assert ask(scripted) == []


def test_a_cancel_that_never_runs_is_not_waited_for_for_ever(scripted, monkeypatch):
    monkeypatch.setattr(server_module, "LONGEST_PAUSE_SECONDS", 0)
    time_out(scripted, 1)
    assert ask(scripted) == []


def test_a_question_that_failed_is_not_cancelled(scripted):
    def fails(body):
        raise Failure("ValueError", "No.")

    scripted.routes["/status"] = fails
    with pytest.raises(BackendError):
        ask(scripted)
    assert scripted.sent("/api/cancel") == []
