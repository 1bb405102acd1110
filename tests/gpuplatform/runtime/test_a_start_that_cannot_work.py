import signal
import socket

import pytest

from gpuplatform.runtime.home import Home
from gpuplatform.runtime.processes import web_processes
from tests.support.stack import PATIENCE_SECONDS, Stack, wait_until

NO_SERVERS = {"DATABASE_URL": "postgres://%2Fnonexistent/db", "REDIS_URL": "unix:///nonexistent/redis.sock"}


@pytest.fixture
def stack():
    stack = Stack()
    yield stack
    stack.close()


def refusal(stack, *options):
    result = stack.manage("up", "--port", "0", *options, check=False)
    assert result.returncode != 0
    assert "Traceback" not in result.stderr
    return result.stderr


def test_a_taken_port_is_named_before_anything_starts(stack):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert refusal(stack, "--port", port) == f"Port {port} is in use. Choose another with --port.\n"
    assert list(Home(stack.home).stores.iterdir()) == []


@pytest.mark.parametrize("port", ["65536", "-1", "http"])
def test_a_port_must_be_one(stack, port):
    assert "a number from 0 to 65535" in refusal(stack, "--port", port)


@pytest.mark.parametrize("number", ["two", "0"])
def test_a_wrong_number_of_web_processes_is_named_before_anything_starts(stack, number):
    stack.env["WEB_CONCURRENCY"] = number
    assert refusal(stack) == "WEB_CONCURRENCY must be a whole number from 1 to 1000.\n"
    assert not stack.home.exists()


def test_an_empty_number_of_web_processes_is_the_default(monkeypatch):
    monkeypatch.setenv("WEB_CONCURRENCY", "")
    assert web_processes() == 2


def test_a_home_that_is_a_file(stack):
    stack.home.touch()
    assert "Set GPUPLATFORM_HOME to a directory" in refusal(stack)


@pytest.mark.parametrize("content", ["", "[]", '{"GPUPLATFORM_SECRET_KEY": 1}'])
def test_damaged_keys_are_never_replaced(stack, content):
    stack.home.mkdir()
    Home(stack.home).keys_file.write_text(content)
    assert "keys.json is damaged" in refusal(stack)
    assert Home(stack.home).keys_file.read_text() == content


@pytest.mark.slow
@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ({"DATABASE_URL": "sqlite:///db"}, "DATABASE_URL must look like postgres://"),
        ({"REDIS_URL": ""}, "The database cannot be used"),
        ({}, "The server that REDIS_URL names cannot be used"),
        ({"GPUPLATFORM_ENCRYPTION_KEYS": "short"}, "GPUPLATFORM_ENCRYPTION_KEYS must list keys"),
        ({"GPUPLATFORM_URL": "gpu.example.com"}, "GPUPLATFORM_URL must look like https://"),
    ],
)
def test_a_wrong_setting_is_named(stack, setting, message):
    stack.env |= NO_SERVERS | setting
    assert message in refusal(stack)


@pytest.mark.slow
@pytest.mark.thorough
def test_a_first_start_that_is_interrupted_can_be_repeated(stack):
    stack.launch()
    wait_until(lambda: stack.pid_of("postgres"), "the database to be begun", interval=0.02)
    stack.process.send_signal(signal.SIGTERM)
    assert stack.process.wait(PATIENCE_SECONDS) == 0
    assert stack.start().password


def test_a_subcommand_with_nothing_running_says_what_to_start(stack):
    result = stack.manage("token", "admin", check=False)
    assert (result.returncode, result.stdout) == (1, "")
    assert f"not running in {stack.home}. Start it with `gpuplatform up`" in result.stderr
    assert not stack.home.exists()


def test_doctor_with_nothing_running_says_only_that(stack):
    result = stack.manage("doctor", check=False)
    (line,) = result.stdout.splitlines()
    assert result.returncode == 1
    assert f"not running in {stack.home}" in line


@pytest.mark.parametrize("arguments", [["--help"], ["up", "--help"], ["token", "--help"]], ids=" ".join)
def test_help_needs_no_database_keys_or_home(stack, arguments):
    result = stack.manage(*arguments)
    assert arguments[0].strip("-") in result.stdout
    assert result.stderr == ""
    assert not stack.home.exists()


def test_validate_needs_no_database_keys_or_home(stack):
    (stack.directory / "job.yaml").write_text("name: a\nresources: {cpus: 1}\n")
    result = stack.manage("validate", "job.yaml", check=False)
    assert result.returncode == 1
    assert "job.yaml:1: " in result.stdout + result.stderr
    assert not stack.home.exists()
