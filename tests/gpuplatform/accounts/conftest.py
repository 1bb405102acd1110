import pytest
from django.core.cache import cache
from django.test import Client


@pytest.fixture(autouse=True)
def fresh_counters():
    cache.clear()


@pytest.fixture
def visit():
    """A client that is signed in as the given user."""

    def signed_in(user):
        client = Client()
        client.force_login(user)
        return client

    return signed_in
