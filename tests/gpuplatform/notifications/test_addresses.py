"""No name is really looked up here, and nothing but this file's own loopback servers is connected to."""

import socket
import ssl
import subprocess

import pytest
from django.core.exceptions import ValidationError

from gpuplatform.notifications.addresses import validate_url
from gpuplatform.notifications.delivery.senders import http
from gpuplatform.notifications.models import Channel, Delivery
from tests.gpuplatform.notifications.support import make_webhook, tell
from tests.support.needs import program
from tests.support.receivers import Receiver, deliver

PRIVATE = ["127.0.0.1", "10.1.2.3", "172.16.0.1", "192.168.1.1", "169.254.1.1", "100.64.0.1", "0.0.0.0"]
PRIVATE += ["::1", "fe80::1", "fd00::1", "::ffff:10.0.0.1", "64:ff9b::a00:1"]
PUBLIC = "93.184.216.34"


@pytest.fixture
def network(monkeypatch):
    """Every name resolves to the next of `answers`. A connection is recorded and refused, never made."""

    class Network:
        answers, dialled = [], []

    def resolve(host, port, *args, **kwargs):
        address = Network.answers.pop(0) if host.endswith(".test") else host
        family = socket.AF_INET6 if ":" in address else socket.AF_INET
        return [(family, socket.SOCK_STREAM, 6, "", (address, port))]

    def connect(self, address):
        Network.dialled.append(address[0])
        raise ConnectionRefusedError

    monkeypatch.setattr(socket, "getaddrinfo", resolve)
    monkeypatch.setattr(socket.socket, "connect", connect)
    return Network


def problem_with(url):
    try:
        validate_url(url)
    except ValidationError as error:
        return error.code


def test_a_private_address_is_refused_when_it_is_saved_however_it_is_spelt(network, settings):
    hosts = [f"[{address}]" if ":" in address else address for address in PRIVATE]
    hosts += [
        "localhost",
        "LOCALHOST.",
        "a.localhost",
        "127.1",
        "0x7f000001",
        "2130706433",
        "a.test@127.0.0.1",
    ]
    assert {problem_with(f"http://{host}:8080/x") for host in hosts} == {"private_address"}
    settings.WEBHOOK_ALLOW_PRIVATE = True
    assert {problem_with(f"http://{host}:8080/x") for host in hosts} == {None}


def test_a_malformed_address_is_refused_and_a_sound_one_is_not_looked_up(network):
    malformed = [
        "hooks.test/x",
        "ftp://a.test",
        "file:///etc/passwd",
        "http://",
        "https://a b.test",
        "not a url",
    ]
    malformed += [
        "http://a.test:99999",
        "http://[::1",
        "http://a..test",
        "http://a.test/\n",
        "http://a\\@b.test",
    ]
    assert {problem_with(url) for url in malformed} == {"invalid_url"}
    sound = [
        "https://hooks.test/a?b=c",
        "HTTP://user:pw@hooks.test:8443",
        "https://bücher.test",
        f"http://{PUBLIC}",
    ]
    assert {problem_with(url) for url in sound} == {None}


@pytest.mark.parametrize("scheme", ["http", "https"])
def test_a_name_that_resolves_to_a_private_address_is_never_dialled(network, scheme):
    for address in PRIVATE:
        network.answers.append(address)
        answer = http.post(f"{scheme}://hooks.test/", "{}", {})
        assert (answer.is_permanent, network.dialled) == (True, []), address


def test_the_address_that_was_checked_is_the_one_dialled(network):
    network.answers += [PUBLIC, "127.0.0.1"]
    http.post("https://hooks.test/", "{}", {})
    assert network.dialled == [PUBLIC]


def test_without_the_setting_neither_a_webhook_nor_slack_reaches_loopback(db, receiver, settings):
    make_webhook(receiver.url)
    Channel.objects.create(kind="slack", url=receiver.url)
    settings.WEBHOOK_ALLOW_PRIVATE = False
    tell()
    deliver()
    assert receiver.requests == []
    assert Delivery.objects.filter(state="failed", detail__contains="WEBHOOK_ALLOW_PRIVATE").count() == 2


@pytest.mark.parametrize("status", [301, 302, 307, 308])
def test_a_redirect_is_never_followed(receiver, status):
    with Receiver((status, {"Location": receiver.url})) as redirecting:
        answer = http.post(redirecting.url, "{}", {})
    assert (answer.status, answer.delivered, receiver.requests) == (status, False, [])


def test_https_needs_a_certificate_that_is_trusted(settings, tmp_path):
    settings.WEBHOOK_ALLOW_PRIVATE = True
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    make = "req -x509 -newkey ed25519 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([program("openssl"), *make.split(), "-keyout", key, "-out", certificate], check=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    with Receiver(tls=tls) as secure:
        assert http.post(secure.url, "{}", {}).detail.startswith("TLS failed")
        settings.WEBHOOK_CA_BUNDLE = str(certificate)
        assert http.post(secure.url, "{}", {}).delivered
