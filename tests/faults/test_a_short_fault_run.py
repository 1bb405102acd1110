import pytest

from tests.faults import scenario


@pytest.mark.slow
def test_no_job_dollar_or_alert_is_lost_or_doubled():
    result = scenario.run(jobs=30, seconds=8, seed=1)
    assert len(result.faults) == 5
    assert result.figures["jobs stored"] == (30, 30)
    assert result.wrong == {}
