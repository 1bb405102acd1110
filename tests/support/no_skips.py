"""In CI, a test that was skipped fails the run."""

import os

import pytest


def pytest_sessionfinish(session):
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    skipped = reporter.stats.get("skipped", []) if os.environ.get("CI") else []
    for report in skipped:
        reporter.write_line(f"\nCI may skip nothing: {report.nodeid}", red=True)
    if skipped:
        session.exitstatus = pytest.ExitCode.TESTS_FAILED
