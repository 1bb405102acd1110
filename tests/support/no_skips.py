"""In CI, a test that was skipped fails the run."""

import os

import pytest

# Begins the reason of the one kind of skip that no installation could avoid.
CANNOT_RUN_HERE = "this machine's kernel or processor cannot run it"


def pytest_sessionfinish(session):
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    skipped = reporter.stats.get("skipped", []) if os.environ.get("CI") else []
    skipped = [report for report in skipped if CANNOT_RUN_HERE not in report.longreprtext]
    for report in skipped:
        reporter.write_line(f"\nCI may skip nothing: {report.nodeid}", red=True)
    if skipped:
        session.exitstatus = pytest.ExitCode.TESTS_FAILED
