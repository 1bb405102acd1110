"""The embedded Valkey. It holds only queued tasks and counters, so it saves nothing."""

import socket
from pathlib import Path

from gpuplatform.runtime.programs import valkey_program
from gpuplatform.runtime.service import Service
from gpuplatform.runtime.supervisor import Supervisor

SOCKET = "valkey.sock"


def start_valkey(supervisor: Supervisor, sockets: Path) -> str:
    """Return its URL."""
    home = supervisor.home
    options = ["--port", "0", "--unixsocket", SOCKET, "--unixsocketperm", "700", "--save", ""]
    server = Service("valkey", [str(valkey_program()), *options], home.stores, home.logs / "valkey.log", {})
    supervisor.start(server)
    supervisor.wait_until_ready(server, lambda: _accepts(sockets / SOCKET))
    return f"unix://{sockets / SOCKET}?db=0"


def _accepts(path: Path) -> bool:
    with socket.socket(socket.AF_UNIX) as client:
        return client.connect_ex(str(path)) == 0
