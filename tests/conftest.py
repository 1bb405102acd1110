import gc
import os

import pytest
from hypothesis import HealthCheck, settings

# The plugins import one another, and a failed assert in any of them should explain itself.
pytest.register_assert_rewrite("tests.support")
pytest_plugins = [
    "tests.support.browser",
    "tests.support.database",
    "tests.support.fake_backend",
    "tests.support.no_skips",
    "tests.support.organisation",
    "tests.support.pages",
    "tests.support.scheduling",
    "tests.support.scripted_skypilot",
    "tests.support.receivers",
    "tests.support.stack",
]

os.environ.update(SKYPILOT_DISABLE_USAGE_COLLECTION="1", AWS_EC2_METADATA_DISABLED="true")

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


def pytest_collection_finish():
    # All that was imported lives until the end, so the garbage collector need not walk it again and again.
    gc.freeze()
