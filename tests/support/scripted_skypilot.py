"""Answers as a SkyPilot server does, for what the real one cannot do on demand: hang, forget, be old."""

import base64
import json
import pickle
import time
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

import pytest

from jobs import backends
from tests.support.loopback import serving

NOW = int(time.time())


class Failure(Exception):
    """Raised by a route: the request fails with (kind, message)."""


class ScriptedSkyPilot(ThreadingHTTPServer):
    daemon_threads = True

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.endpoint = f"http://127.0.0.1:{self.server_port}"
        self.calls = []  # path, body, headers
        self.tasks, self.clusters, self.events, self.under_way, self.results = [], [], {}, [], {}
        self.is_overloaded, self.queued = False, []  # requests that give no result until they leave this list
        self.workspaces = {"default": {"writable": True}}
        self.instead = {}  # by path: a function of the handler, which writes the whole reply
        self.routes = {
            "/jobs/queue/v2": self._queue,
            "/cost_report": self._cost_report,
            "/cluster_events": lambda body: self.events[body["cluster_hash"]],
            "/jobs/events": lambda body: [],
            "/status": lambda body: [],
        }

    def sent(self, path):
        return [body for called, body, _ in self.calls if called == path]

    def add_job(self, name, status="RUNNING", schedule_state="ALIVE", **fields):
        task = {"job_id": len(self.tasks) + 1, "task_id": 0, "job_name": name, "task_name": name}
        task |= {"status": status, "schedule_state": schedule_state, "user_name": "eng1"}
        self.tasks.append(task | {"submitted_at": NOW - 3600, "recovery_count": 0} | fields)
        return self.tasks[-1]

    def add_tasks(self, name, *task_names, **fields):
        """A pipeline or a job group: SkyPilot lists a row for each task, all with one id."""
        job_id = len(self.tasks) + 1
        return [
            self.add_job(name, job_id=job_id, task_id=task_id, task_name=task_name, **fields)
            for task_id, task_name in enumerate(task_names)
        ]

    def add_cluster(self, name, *intervals, user="eng1", waited=0, **resources):
        """Each interval is (start, end). `waited=None`: it never got machines."""
        import sky

        # Filled in directly, as SkyPilot's constructor would download price catalogs.
        launched = sky.Resources.__new__(sky.Resources)
        resources = {
            "cloud": sky.clouds.Slurm(),
            "region": "lab",
            "labels": None,
            "disk_size": 256,
        } | resources
        vars(launched).update({f"_{key}": value for key, value in resources.items()})
        cluster_hash = str(uuid.uuid4())
        events = self.events[cluster_hash] = []
        for start, _ in intervals:
            events.append({"transitioned_at": start, "reason": "Provisioning on slurm in lab"})
            if waited is not None:
                events.append(
                    {"transitioned_at": start + waited, "reason": "Instances launched on slurm in lab"}
                )
        row = {"name": name, "cluster_hash": cluster_hash, "usage_intervals": [list(i) for i in intervals]}
        row |= {"launched_at": intervals[0][0], "status": None if intervals[-1][1] else "UP", "num_nodes": 1}
        row |= {"accelerators": "{'H100': 1}", "user_name": user, "priority": None, "node_names": None}
        row |= {
            "last_event": events[-1]["reason"],
            "resources": base64.b64encode(pickle.dumps(launched)).decode(),
        }
        self.clusters.append(row)
        return row

    def _queue(self, body):
        tasks = [task for task in self.tasks if body.get("name_match", "") in task["job_name"]]
        tasks = [task for task in tasks if task["job_id"] in body.get("job_ids", [task["job_id"]])]
        tasks = [task for task in tasks if task["submitted_at"] >= body.get("submitted_after", 0)]
        return {"jobs": tasks[::-1][: body.get("limit")]}

    def _cost_report(self, body):
        wanted = {*body.get("cluster_names", ()), *body.get("cluster_hashes", ())}
        rows = [row for row in self.clusters if not wanted or wanted & {row["name"], row["cluster_hash"]}]
        rows = [row for row in rows if not (body.get("exclude_managed_clusters") and row.get("is_managed"))]
        since = time.time() - body["days"] * 86400
        rows = [row for row in rows if row["status"] or row["usage_intervals"][-1][1] >= since]
        return sorted(rows, key=lambda row: -row["launched_at"])


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        address = urlsplit(self.path)
        if address.path == "/api/status":
            # As a protected server does, which needs that field to tell whose a request is.
            hidden = {} if "user_id" in parse_qs(address.query)["fields"] else {"request_body": "null"}
            return self.reply(200, [request | hidden for request in self.server.under_way])
        if address.path == "/api/health":
            return self.reply(200, {})
        if address.path == "/workspaces":
            self.server.results["workspaces"] = self.server.workspaces
            return self.reply(200, None, "workspaces")
        request_id = parse_qs(address.query)["request_id"][0]
        if request_id in self.server.queued:
            return self.rfile.read()  # until the caller hangs up
        result = self.server.results.get(request_id, KeyError)
        if result is KeyError:
            return self.reply(404, {})
        if isinstance(result, Failure):
            error = {"type": result.args[0], "message": result.args[1]}
            return self.reply(500, {"detail": {"error": json.dumps(error)}})
        return self.reply(200, {"status": "SUCCEEDED", "return_value": json.dumps(result)})

    def do_POST(self):
        path, body = urlsplit(self.path).path, self.rfile.read(int(self.headers["Content-Length"]))
        body = body if path == "/upload_v2" else json.loads(body)
        self.server.calls.append((path, body, self.headers))
        if path in self.server.instead:
            return self.server.instead[path](self)
        request_id = str(uuid.uuid4())
        if self.server.is_overloaded:
            self.server.queued.append(request_id)
        try:
            self.server.results[request_id] = self.server.routes.get(path, lambda body: None)(body)
        except Failure as failure:
            self.server.results[request_id] = failure
        return self.reply(200, {"status": "completed"}, request_id)

    def reply(self, status, content, request_id=""):
        self.send_response(status)
        self.send_header("X-Skypilot-Request-ID", request_id)
        self.end_headers()
        self.wfile.write(content if isinstance(content, bytes) else json.dumps(content).encode())

    def log_message(self, *args):
        pass


@pytest.fixture
def scripted(settings, time_machine):
    """`scripted.backend` is the real backend, connected to it."""
    time_machine.move_to(NOW)  # The server's times count from there, however long the run has taken.
    with serving(ScriptedSkyPilot()) as server:
        settings.SKYPILOT_API_SERVER_ENDPOINT = server.endpoint
        backends._instance.cache_clear()
        server.backend = backends.get_backend(backends.SKYPILOT)
        yield server
        backends._instance.cache_clear()
