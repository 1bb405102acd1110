"""The platform's own processes: preparation, web, worker and scheduler."""

import errno
import http.client
import os
import socket
import sys
from pathlib import Path

from gpuplatform.runtime.home import Home
from gpuplatform.runtime.service import Service
from gpuplatform.runtime.terminal import CannotStart

WEB_THREADS = 8
WORKER_THREADS = 16  # tasks mostly wait, for SkyPilot or for a receiver
CELERY = ["celery", "--quiet", "--app=gpuplatform.celery"]


def python_service(home: Home, name: str, arguments: list[str], environment: dict[str, str]) -> Service:
    # Celery and gunicorn import from where they start, so that is where no stray jobs.py can shadow the app.
    paths = [Path(entry).absolute() for entry in os.environ.get("PYTHONPATH", "").split(os.pathsep) if entry]
    source = Path(__file__).resolve().parents[2]
    if (source / "manage.py").exists():
        paths.insert(0, source)
    inherited = {**os.environ, "PYTHONPATH": os.pathsep.join(map(str, paths)), "PYTHONUNBUFFERED": "1"}
    inherited["TMPDIR"] = str(home.temporary)
    command = [sys.executable, "-m", *arguments]
    return Service(name, command, home.run, home.logs / f"{name}.log", inherited | environment)


def web_processes() -> int:
    """Gunicorn ends in a traceback on a word or on empty text, and with 0 it never answers."""
    text = os.environ.get("WEB_CONCURRENCY", "").strip() or "2"
    if not (text.isdecimal() and 1 <= int(text[:20]) <= 1000):
        raise CannotStart("WEB_CONCURRENCY must be a whole number from 1 to 1000.")
    return int(text)


def web(home: Home, environment: dict[str, str], listener: socket.socket) -> Service:
    options = f"--preload --threads={WEB_THREADS} --timeout=120 --graceful-timeout=3 --no-control-socket"
    arguments = ["gunicorn", "gpuplatform.wsgi", f"--bind=fd://{listener.fileno()}", *options.split()]
    arguments.append("--worker-class=gpuplatform.runtime.web_worker.Worker")
    service = python_service(home, "web", arguments, environment | {"WEB_CONCURRENCY": str(web_processes())})
    service.descriptors = (listener.fileno(),)
    return service


def worker(home: Home, environment: dict[str, str]) -> Service:
    arguments = [*CELERY, "worker", "--pool=threads", f"--concurrency={WORKER_THREADS}"]
    arguments += ["--without-gossip", "--without-mingle", "--without-heartbeat"]
    arguments += [f"--hostname=up{os.getpid()}@%h"]
    service = python_service(home, "worker", arguments, environment)
    service.stop_seconds = 5  # The sweep finds a task that was cut short again.
    return service


def scheduler(home: Home, environment: dict[str, str]) -> Service:
    arguments = [*CELERY, "beat", f"--schedule={home.run / 'schedule'}"]
    # `prepare` has run Django's checks, which import every view.
    return python_service(home, "scheduler", arguments, environment | {"CELERY_SKIP_CHECKS": "1"})


def listen(host: str, port: int) -> socket.socket:
    """`up` holds the port itself: a taken one shows at once, and requests wait out a web restart."""
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise CannotStart(f"Port {port} is in use. Choose another with --port.") from None
        raise CannotStart(f"Cannot listen on {host}, port {port}: {error.strerror}.") from None


def local_address(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def is_serving(listener: socket.socket) -> bool:
    connection = http.client.HTTPConnection(local_address(listener), timeout=2)
    try:
        connection.request("GET", "/healthz", headers={"Host": "localhost"})
        return connection.getresponse().status < 500
    except (OSError, http.client.HTTPException):
        return False
    finally:
        connection.close()
