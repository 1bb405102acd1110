"""Celery's connection to a real Valkey whose certificate names 127.0.0.1 alone."""

import os
import subprocess
import sys

import pytest

from gpuplatform.runtime.programs import valkey_program
from tests.support.needs import ROOT, program
from tests.support.stack import free_port, wait_until

pytestmark = pytest.mark.slow

CONNECT = "from gpuplatform.celery import app; print(app.connection().channel().client.ping())"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """Its port and its certificate."""
    folder, port = tmp_path_factory.mktemp("tls"), free_port()
    request = "req -x509 -newkey ed25519 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([program("openssl"), *request.split(), "-keyout", "key", "-out", "cert"], cwd=folder)
    options = f"--port 0 --bind 127.0.0.1 --tls-port {port} --tls-auth-clients no --logfile log"
    options += " --tls-cert-file cert --tls-key-file key"
    (folder / "log").touch()
    with subprocess.Popen([valkey_program(), *options.split()], cwd=folder) as process:
        try:
            wait_until(lambda: "Ready to accept" in (folder / "log").read_text(), "Valkey", timeout=60)
            yield port, folder / "cert"
        finally:
            process.kill()


def connect(url, **variables):
    environment = os.environ | {"DJANGO_SETTINGS_MODULE": "gpuplatform.settings", "REDIS_URL": url}
    command = [sys.executable, "-c", CONNECT]
    result = subprocess.run(command, cwd=ROOT, env=environment | variables, capture_output=True, text=True)
    return result.stdout + result.stderr


def test_an_unknown_certificate_is_refused(server):
    assert "CERTIFICATE_VERIFY_FAILED" in connect(f"rediss://127.0.0.1:{server[0]}/0")


def test_a_trusted_certificate_must_name_the_host(server):
    port, certificate = server
    assert connect(f"rediss://127.0.0.1:{port}/0", SSL_CERT_FILE=str(certificate)) == "True\n"
    assert "Hostname mismatch" in connect(f"rediss://localhost:{port}/0", SSL_CERT_FILE=str(certificate))


def test_the_url_can_name_the_authority(server):
    port, certificate = server
    assert connect(f"rediss://127.0.0.1:{port}/0?ssl_ca_certs={certificate}") == "True\n"
