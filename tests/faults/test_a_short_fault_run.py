import subprocess
import sys

import pytest

from tests.support.needs import ROOT, unavailable


@pytest.mark.slow
def test_no_job_dollar_or_alert_is_lost_or_doubled(settings):
    if not settings.BUBBLEWRAP:
        unavailable("needs user namespaces")
    command = [sys.executable, "-m", "benchmarks.faults", "--faults=30", "--jobs=30", "--seed=1"]
    result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    assert "ok     jobs stored: 30 " in result.stdout
