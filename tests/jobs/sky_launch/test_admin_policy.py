"""The class that runs in SkyPilot's server, against a platform that fails in each way."""

import hmac
import json
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from jobs.sky_launch import protocol
from jobs.spec.labels import encode_label
from tests.support.loopback import serving


class Platform(BaseHTTPRequestHandler):
    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        status, mode = self.server.reply
        if status == "hang":
            return self.rfile.read()
        if status == "garbage":
            return self.wfile.write(b"not HTTP\r\n\r\n")
        self.send_response(status)
        self.send_header("Content-Type", "text/plain")
        if mode:
            self.send_header(protocol.MODE_HEADER, mode)
        self.end_headers()
        return self.wfile.write(b"No.")

    def log_message(self, *args):
        pass


@pytest.fixture
def policy(monkeypatch):
    """SkyPilot's database is a dictionary here. `tests/real_kubernetes` has the real one."""
    from jobs.sky_launch import admin_policy

    stored = {}
    monkeypatch.setattr(admin_policy.global_user_state, "get_system_config", stored.get)
    monkeypatch.setattr(admin_policy.global_user_state, "set_system_config", stored.__setitem__)
    monkeypatch.setattr(admin_policy, "_separate_controllers", list)
    monkeypatch.setattr(admin_policy, "TIMEOUT_SECONDS", {"warn": 0.3, "enforce": 0.3})
    with serving(ThreadingHTTPServer(("127.0.0.1", 0), Platform)) as server:
        address = {"url": f"http://127.0.0.1:{server.server_port}/", "token": "token"}
        monkeypatch.setattr(admin_policy, "_platform", lambda: address)
        monkeypatch.setattr(admin_policy, "server", server, raising=False)
        yield admin_policy


def refusal_when(policy, status, mode=None, **task):
    import sky
    from sky.server.requests.request_names import AdminPolicyRequestName

    policy.server.reply = status, mode
    request = sky.UserRequest(sky.Task(**task), sky.Config(), AdminPolicyRequestName.VALIDATE)
    try:
        policy.Policy.validate_and_mutate(request)
    except sky.exceptions.UserRequestRejectedByPolicy as refusal:
        return str(refusal)
    return None


@pytest.mark.parametrize("outage", [401, 404, 500, 502, 200, "hang", "garbage"])
def test_an_outage_refuses_unless_the_mode_was_last_heard_to_be_warn(policy, outage):
    assert refusal_when(policy, outage)
    assert not refusal_when(policy, 401, "warn")
    assert not refusal_when(policy, outage)
    assert refusal_when(policy, 400, "enforce") == "No."
    assert refusal_when(policy, outage)


def test_only_the_platforms_own_probe_sets_the_mode_and_it_never_passes(policy):
    def mode_after(mode, token):
        order = json.dumps({"mode": mode, "places": []})
        signatures = [hmac.new(token, order.encode(), "sha256").hexdigest()]
        run = json.dumps({"order": order, "signatures": signatures})
        refusal = refusal_when(policy, 502, name=protocol.PROBE_NAME, run=run)
        return json.loads(refusal.partition(protocol.PROBE_REPORT)[2])["mode"]

    assert mode_after("warn", b"wrong") == "enforce"
    assert mode_after("warn", b"token") == "warn"
    assert mode_after("enforce", b"token") == "enforce"


@pytest.mark.parametrize("owner", ["search", "search/ranking", "R&D", "Search/Ranking", "équipe"])
def test_in_an_outage_a_cost_owner_is_written_as_the_platform_would(policy, owner):
    assert policy._legal_label(owner) == policy._legal_label(encode_label(owner)) == encode_label(owner)
