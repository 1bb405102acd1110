import os

import pytest

from gpuplatform.accounts.models import Role
from gpuplatform.core.problems import Refusal
from gpuplatform.runtime import sandbox
from jobs.states import State
from tests.jobs.backends.local.test_local_runner import finish, folder_of, log_of
from tests.support.fake_backend import launched
from tests.support.needs import unavailable


@pytest.fixture
def home(org, settings):
    if not settings.BUBBLEWRAP:
        unavailable("needs user namespaces")
    return settings.GPUPLATFORM_HOME


def printed(user, run, more=""):
    return log_of(finish(launched(user, run=run, more=more))).replace("(train) ", "").splitlines()


def test_of_the_home_a_job_sees_only_its_own_files_and_the_caches(org, home):
    (home / "keys.json").write_text("{}")
    (home / "stores").mkdir()
    (home / "local/another-job").mkdir(parents=True)
    job = launched(org.engineer, run=f"ls {home}; ls {home}/local; ls ~/..")
    lines = log_of(finish(job)).replace("(train) ", "").split()
    assert lines == ["caches", "local", folder_of(job).name, "home", "root", "run.sh", "setup.sh"]


def test_of_the_servers_account_a_job_sees_only_the_programs(org, home, tmp_path, monkeypatch):
    account = tmp_path / "account"
    for folder in (".aws", ".pyenv/shims", ".pyenv/versions", "bin"):
        (account / folder).mkdir(parents=True)
    monkeypatch.setenv("HOME", str(account))
    monkeypatch.setenv("PATH", f"{account}/.pyenv/shims:{account}/bin:{os.defpath}")
    lines = printed(org.engineer, f"cd {account}; LC_ALL=C ls -A; ls .pyenv")
    assert lines == [".pyenv", "bin", "shims", "versions"]


def test_a_job_sees_none_of_the_platforms_processes(org, home):
    run = f"if [ -e /proc/{os.getpid()} ]; then echo seen; else echo unseen; fi"
    assert printed(org.engineer, run) == ["unseen"]


def test_a_job_may_write_its_files_and_the_caches_but_not_the_platforms_code(org, home, tmp_path):
    run = f"for p in . ~ {home}/caches {tmp_path} {sandbox.__file__} /etc; do test -w $p; echo $?; done"
    assert printed(org.engineer, run) == ["0", "0", "0", "0", "1", "1"]


def test_the_jobs_variables_do_not_reach_bubblewrap_itself(org, home):
    run = "echo $COLOUR; grep -c COLOUR /proc/1/environ /proc/1/cmdline || true"
    lines = printed(org.engineer, run, more="envs: {COLOUR: blue}\n")
    assert lines == ["blue", "/proc/1/environ:0", "/proc/1/cmdline:0"]


def test_what_the_setup_starts_is_there_for_the_run(org, home):
    more = "setup: sleep 3000 & echo $! > pid\n"
    assert printed(org.engineer, "cat /proc/$(cat pid)/comm", more) in (["sleep"], ["bash"])


def test_with_no_sandbox_only_admins_run_local_jobs(org, settings):
    settings.BUBBLEWRAP = ""
    with pytest.raises(Refusal, match="Only admins may use the local runner"):
        launched(org.engineer, run="echo hello")
    org.engineer.role = Role.ADMIN
    org.engineer.save()
    job = finish(launched(org.engineer, run="echo hello"))
    assert (job.state, log_of(job)) == (State.SUCCEEDED, "(train) hello\n")


def test_a_bubblewrap_that_the_kernel_refuses_is_not_used(tmp_path, monkeypatch):
    (tmp_path / "bwrap").write_text("#!/bin/sh\necho 'No permissions to create a namespace' >&2; exit 1\n")
    (tmp_path / "bwrap").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(sandbox, "from_conda_forge", lambda *_: tmp_path)
    assert sandbox.find_bubblewrap() == ""
