"""One `up`, in an awkward home: long, with a space, below a closed directory, beside a stray jobs.py."""

import os
import signal
import socket
import stat

import psutil
import pytest
import requests

from gpuplatform.runtime.processes import WEB_THREADS
from tests.support.stack import Stack, wait_until

pytestmark = pytest.mark.slow

SERVICES = ["postgres", "valkey", "web", "worker", "scheduler"]


@pytest.fixture(scope="module")
def stack():
    # SPT_NOENV: Celery's process title would otherwise overwrite the environment that a test reads.
    stack = Stack(env={"SPT_NOENV": "1"}, home_name="my gpus, 100% é/" + "long" * 40)
    stack.home.mkdir(parents=True)
    for directory in (stack.directory, stack.home):
        (directory / "jobs.py").write_text("raise SystemExit('the wrong jobs')")
    with stack:
        yield stack


def signs_in(stack, password):
    with requests.Session() as browser:
        address = f"{stack.url}/accounts/login/"
        browser.get(address)
        form = {"login": "admin", "password": password, "csrfmiddlewaretoken": browser.cookies["csrftoken"]}
        return browser.post(address, form, allow_redirects=False).status_code == 302


def descendants(stack):
    return psutil.Process(stack.process.pid).children(recursive=True)


def still_running(processes):
    def runs(process):
        try:
            return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    return [process for process in processes if runs(process)]


def wait_for_a_round_of_background_work(stack):
    """Which takes the scheduler, Valkey, the worker and PostgreSQL."""
    [(now,)] = stack.sql("SELECT now()")
    wait_until(lambda: stack.sql("SELECT 1 FROM gpuplatform_heartbeat WHERE beat_at > %s", [now]), "a round")


def test_the_printed_sign_in_is_an_admin_who_leads_a_team_with_a_cost_owner_and_a_rate(stack):
    assert signs_in(stack, stack.password)
    assert not signs_in(stack, "a guess")
    assert stack.sql(
        "SELECT role, is_lead, accounts_costowner.name FROM accounts_user u "
        "JOIN accounts_membership ON user_id = u.id JOIN accounts_costowner USING (team_id)"
    ) == [("admin", True, "platform/general")]
    assert stack.sql("SELECT accelerator, usd_per_gpu_hour FROM catalog_clustergpu") == [("H100", 3)]


def test_the_steps_of_the_first_start_reach_the_terminal(stack):
    assert "Migrating the database ..." in stack.output


def test_the_password_is_kept_in_no_file(stack):
    files = [file for file in stack.home.rglob("*") if file.is_file() and "stores" not in file.parts]
    wait_until(lambda: not (stack.home / "run/first-sign-in.json").exists())
    assert [file for file in files if file.exists() and stack.password.encode() in file.read_bytes()] == []


def test_a_lost_password_is_reset_as_the_terminal_says(stack):
    assert "changepassword admin" in stack.output
    stack.manage("changepassword", "admin", input="a new long phrase\n" * 2)
    stack.password = "a new long phrase"
    assert signs_in(stack, stack.password)


def test_keys_and_stores_are_private_and_only_the_web_server_has_a_port(stack):
    modes = {
        name: stat.S_IMODE((stack.home / name).stat().st_mode) for name in ("keys.json", "stores", "run")
    }
    assert modes == {"keys.json": 0o600, "stores": 0o700, "run": 0o700}
    assert stat.S_IMODE(stack.directory.stat().st_mode) == 0o700
    sockets = [found for name in SERVICES for found in psutil.Process(stack.pid_of(name)).net_connections()]
    assert {found.laddr for found in sockets if found.status == "LISTEN"} == {("127.0.0.1", stack.port)}


def test_the_worker_knows_where_up_is(stack):
    environment = psutil.Process(stack.pid_of("worker")).environ()
    assert environment["GPUPLATFORM_UP_PID"] == str(stack.process.pid)
    assert (environment["GPUPLATFORM_UP_HOST"], environment["GPUPLATFORM_URL"]) == ("127.0.0.1", stack.url)


def test_the_platform_is_no_superuser(stack):
    assert stack.sql("SELECT current_setting('is_superuser')") == [("off",)]


def test_the_database_knows_the_case_of_letters_beyond_ascii(stack):
    assert stack.sql("SELECT upper('é')") == [("É",)]


def test_temporary_files_are_in_the_home_where_no_local_job_sees_them(stack):
    assert psutil.Process(stack.pid_of("worker")).environ()["TMPDIR"] == str(stack.home / "run/tmp")


def test_stalled_uploads_time_out_and_submit_nothing(stack):
    head = (
        f"POST /api/v1/jobs/ HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {stack.token('admin')}\r\n"
    )
    head += "Content-Type: application/json\r\nContent-Length: 5000\r\n\r\n{"
    clients = [socket.create_connection(("127.0.0.1", stack.port), timeout=120) for _ in range(WEB_THREADS)]
    for client in clients:
        client.sendall(head.encode())
    assert requests.get(f"{stack.url}/healthz", timeout=120).ok
    for client in clients:
        with client:
            assert client.recv(100).startswith(b"HTTP/1.1 408 ")
    assert stack.sql("SELECT count(*) FROM jobs_job") == [(0,)]
    assert "Traceback" not in (stack.home / "logs/web.log").read_text()


def test_a_second_up_in_the_home_is_refused_and_harms_nothing(stack):
    before = [stack.pid_of(name) for name in SERVICES]
    second = stack.manage("up", "--port", "0", check=False)
    assert second.returncode == 1
    assert f"already running in {stack.home}, at {stack.url}" in second.stderr
    assert [stack.pid_of(name) for name in SERVICES] == before
    assert stack.settings["GPUPLATFORM_URL"] == stack.url


@pytest.mark.thorough
def test_outside_servers_and_keys_replace_the_embedded_ones(stack):
    stack.create_database("outside")
    given = {name: value for name, value in stack.settings.items() if "_KEY" in name}
    given["DATABASE_URL"] = stack.settings["DATABASE_URL"].removesuffix("postgres") + "outside"
    given["REDIS_URL"] = stack.settings["REDIS_URL"].replace("db=0", "db=1")
    with Stack(env=given) as other:
        assert signs_in(other, other.password)
        wait_for_a_round_of_background_work(other)
        assert list((other.home / "stores").iterdir()) == []
        assert not (other.home / "keys.json").exists()
        other.env = {name: value for name, value in other.env.items() if name not in given}
        assert (
            other.python("from django.db import connection as c; print(c.settings_dict['NAME'])") == "outside"
        )


@pytest.mark.parametrize("names", [["postgres", "valkey"], ["web", "worker", "scheduler"]], ids="+".join)
def test_killed_processes_are_restarted_and_the_others_carry_on(stack, names):
    wait_for_a_round_of_background_work(stack)
    before = {name: stack.pid_of(name) for name in SERVICES}
    for name in names:
        os.kill(before[name], signal.SIGKILL)
    wait_until(lambda: all(stack.pid_of(name) not in (None, before[name]) for name in names), "restarts")
    wait_until(lambda: requests.get(f"{stack.url}/accounts/login/").ok, "the database")
    assert signs_in(stack, stack.password)
    wait_for_a_round_of_background_work(stack)
    assert [name for name in SERVICES if stack.pid_of(name) != before[name]] == names
    assert f"The {names[0]} process ended (signal 9)" in stack.output


def test_ctrl_c_stops_everything_and_data_and_keys_survive(stack):
    processes, keys = descendants(stack), (stack.home / "keys.json").read_text()
    assert stack.stop(signal.SIGINT) == 0
    wait_until(lambda: not still_running(processes), "all processes to end", timeout=20)
    assert "Traceback" not in stack.output
    assert "is not running" in stack.manage("token", "admin", check=False).stderr

    stack.start()
    assert "Password:" not in stack.output
    assert "Migrating" not in stack.output
    assert (stack.home / "keys.json").read_text() == keys
    assert signs_in(stack, stack.password)


def test_after_kill_9_the_next_up_ends_what_is_left_and_loses_nothing(stack):
    stack.sql("INSERT INTO accounts_team (name) VALUES ('just-before')")
    processes = descendants(stack)
    os.kill(stack.pid_of("worker"), signal.SIGSTOP)  # so that it outlives `up`
    os.kill(stack.pid_of("postgres"), signal.SIGKILL)  # so that its lock files stay
    stack.stop(signal.SIGKILL)
    assert stack.settings == {}

    stack.start()
    wait_until(lambda: not still_running(processes), "the old processes to end", timeout=20)
    assert stack.sql("SELECT count(*) FROM accounts_team WHERE name = 'just-before'") == [(1,)]
    wait_for_a_round_of_background_work(stack)
