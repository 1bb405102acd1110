import pytest


@pytest.fixture
def no_sampler(settings):
    """For a test that runs a task's script: the sampler detaches itself, and would outlive the test."""
    settings.POLICIES = [name for name in settings.POLICIES if not name.startswith("reaper.")]
