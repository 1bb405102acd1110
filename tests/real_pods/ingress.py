"""Stands in for an ingress: it ends TLS, and says so in the headers of what it passes on."""

import ssl
from contextlib import closing
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.support.needs import program
from tests.support.pods import run

FORWARDED = {"X-Forwarded-Proto": "https", "X-Forwarded-For": "192.0.2.1"}
SELF_SIGNED = "req -x509 -newkey rsa:2048 -nodes -subj /CN=rig -addext subjectAltName=DNS:localhost"


class Ingress(ThreadingHTTPServer):
    def __init__(self, folder, to_port):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.to_port, self.url = to_port, f"https://localhost:{self.server_port}"
        self.certificate, key = folder / "ingress.crt", folder / "ingress.key"
        run(program("openssl"), *SELF_SIGNED.split(), "-keyout", key, "-out", self.certificate)
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(self.certificate, key)
        self.socket = context.wrap_socket(self.socket, server_side=True, do_handshake_on_connect=False)


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        with closing(HTTPConnection("127.0.0.1", self.server.to_port)) as connection:
            connection.request(self.command, self.path, body, dict(self.headers) | FORWARDED)
            reply = connection.getresponse()
            content = reply.read()
        self.send_response_only(reply.status)
        for name, value in reply.getheaders():
            if name.lower() not in ("connection", "transfer-encoding", "content-length"):
                self.send_header(name, value)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    do_POST = do_GET
