"""A test's own HTTP server, answering from a thread."""

from contextlib import contextmanager
from threading import Thread


@contextmanager
def serving(server):
    with server:
        Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
