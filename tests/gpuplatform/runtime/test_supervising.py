import signal
import subprocess
import sys

import pytest

from gpuplatform.runtime import service as service_module
from gpuplatform.runtime.home import Home, read_json, write_private_json
from gpuplatform.runtime.service import Service
from gpuplatform.runtime.supervisor import Supervisor
from gpuplatform.runtime.terminal import CannotStart
from tests.support.stack import wait_until


@pytest.fixture
def home(tmp_path):
    home = Home(tmp_path)
    with home.claimed():
        yield home


def script(home, code, **options):
    return Service(
        "script", [sys.executable, "-uc", code], home.path, home.logs / "script.log", {}, **options
    )


def test_a_process_that_ends_while_starting_is_reported_with_its_last_words(home):
    service = script(home, "raise SystemExit('no room')")
    with Supervisor(home) as supervisor:
        supervisor.start(service)
        with pytest.raises(CannotStart, match=r"(?s)script process did not start.*no room"):
            supervisor.wait_until_ready(service, lambda: False)


def test_a_process_that_will_not_stop_is_killed(home):
    code = "import signal; signal.signal(signal.SIGTERM, signal.SIG_IGN); print('deaf'); signal.pause()"
    service = script(home, code, stop_seconds=0.1)
    with Supervisor(home) as supervisor:
        supervisor.start(service)
        supervisor.wait_until_ready(service, lambda: "deaf" in service.log.read_text())
    assert service.process.returncode == -signal.SIGKILL


def test_a_process_that_is_restarted_on_a_full_disk_is_still_recorded_and_stopped(home):
    service = script(home, "import signal; signal.pause()")
    draft = home.processes_file.with_suffix(".new")
    with Supervisor(home) as supervisor:
        supervisor.start(service)
        draft.symlink_to("/dev/full")
        service.kill()
        wait_until(lambda: supervisor.look_after_services() or service.is_running, "its restart")
        draft.unlink()
        supervisor.look_after_services()
        assert read_json(home.processes_file)["script"]["pid"] == service.process.pid
    assert not service.is_running


def test_a_stranger_with_a_recorded_number_is_left_alone(home):
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, cwd=home.path) as stranger:
        record = {"pid": stranger.pid, "born": -60, "stop_signal": signal.SIGTERM, "stop_seconds": 1}
        write_private_json(home.processes_file, {"worker": record})
        with Supervisor(home):
            pass
    assert stranger.returncode == 0


def test_a_large_log_is_set_aside(home, monkeypatch):
    monkeypatch.setattr(service_module, "LARGEST_LOG_BYTES", 5)
    service = script(home, "")
    service.log.write_text("a long line")
    service.trim_log()
    assert (service.log.read_text(), (home.logs / "script.log.1").read_text()) == ("", "a long line")
