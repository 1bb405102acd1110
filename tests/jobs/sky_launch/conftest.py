import pytest

from tests.support.kueue import add_clusters


@pytest.fixture(autouse=True)
def clusters(org):
    add_clusters()
