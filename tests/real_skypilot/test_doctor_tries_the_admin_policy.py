import pytest

pytestmark = pytest.mark.skypilot


def test_the_probe_comes_back_through_the_servers_admin_policy(sky_stack):
    server, policy, serve = sky_stack.manage("doctor", "skypilot").stdout.splitlines()
    assert server.split()[:3] == ["ok", "skypilot", "SkyPilot"]
    assert policy.endswith("Its admin policy reaches this platform.")
    assert "serve.controller.consolidation_mode" in serve
