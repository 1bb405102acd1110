import ipaddress
import socket

import pytest

from tests.product.routes import table
from tests.product.world import make_world


@pytest.fixture
def world(db, backend):
    return make_world(backend)


@pytest.fixture
def calls(world):
    """Pairs of a URL name and a call."""
    return [(name, call) for name, listed in table(world).items() for call in listed]


@pytest.fixture
def no_network(world, monkeypatch):
    """Refuses every look-up and connection, and fails the test for it. The database is connected already."""
    tried = []
    resolve = socket.getaddrinfo

    def refuse(*args, **options):
        tried.append(args)
        raise OSError("This test has no network.")

    def read_literal(host, *args, **options):
        try:
            ipaddress.ip_address(host)
        except ValueError:
            refuse(host)
        return resolve(host, *args, **options)  # which asks nobody

    monkeypatch.setattr(socket, "getaddrinfo", read_literal)
    for name in ("gethostbyname", "gethostbyname_ex", "gethostbyaddr"):
        monkeypatch.setattr(socket, name, refuse)
    for name in ("connect", "connect_ex", "sendto"):
        monkeypatch.setattr(socket.socket, name, refuse)
    yield tried
    assert tried == []
