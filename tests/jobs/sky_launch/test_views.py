import io
import json
import logging

import pytest
from django.core.management import call_command

from gpuplatform.accounts.tokens import issue_token
from tests.support.kueue import call_body, post, task

SECRET = "hunter2-in-clear"


def test_a_stranger_learns_nothing_not_even_who_is_a_user(org):
    tokens = ["", "Bearer ", "Bearer wrong", f"Bearer {issue_token(org.admin, 'test')}"]
    replies = [
        post(call_body(task(), user=user), Authorization=t) for user in ("eng1", "nobody") for t in tokens
    ]
    assert {reply.status_code for reply in replies} == {401}
    assert len({reply.text for reply in replies}) == 1


def test_an_admin_can_open_the_route_to_the_servers_own_address(settings):
    body = call_body(task())
    settings.SKY_POLICY_OPEN_TO = ["10.0.0.0/8"]
    assert post(body, Authorization="").status_code == 401
    settings.SKY_POLICY_OPEN_TO = ["127.0.0.1"]
    assert post(body, Authorization="").status_code == 200
    assert post(body, Authorization="", **{"X-Forwarded-For": "192.0.2.1"}).status_code == 401


def test_the_command_writes_the_class_and_a_token_that_works(tmp_path):
    out = io.StringIO()
    call_command("sky_policy", tmp_path, url="https://gpu.example/", stdout=out)
    address = tmp_path / "gpuplatform_policy.json"
    written = json.loads(address.read_text())
    assert written["url"] == "https://gpu.example/api/v1/sky/policy/"
    assert post(call_body(task()), Authorization=f"Bearer {written['token']}").status_code == 200
    assert address.stat().st_mode & 0o077 == 0
    assert written["token"] not in out.getvalue()
    assert "class Policy" in (tmp_path / "gpuplatform_policy.py").read_text()


def test_a_token_that_an_earlier_release_installed_still_works(settings):
    settings.SECRET_KEY = "the key of an installed platform"
    installed = "3c12ab0348e00b5f01d25f5f937c9994e17e48e20c1c1dd702a16d1b6dd747c1"  # issued by 86b86e9
    assert post(call_body(task()), Authorization=f"Bearer {installed}").status_code == 200


BOMB = "a: &a [x, x]\n" + "".join(
    f"k{n}: &k{n} [*{f'k{n - 1}' if n else 'a'}, *{f'k{n - 1}' if n else 'a'}]\n" for n in range(40)
)


@pytest.mark.parametrize(
    "body",
    [
        "",
        "{}",
        '"[]"',
        "[" * 100_000,
        json.dumps(json.dumps({"request_name": "launch", "user": "", "task": BOMB, "skypilot_config": ""})),
        call_body(task(run="x" * 3_000_000)),
        call_body(task(), user="a\0b"),
        call_body(task(run="a\0b")),
        call_body([SECRET]),
        call_body(task(num_nodes=10**30)),
        call_body(task(num_nodes=-1)),
        call_body(task(envs=[SECRET])),
        call_body(task(_metadata=SECRET)),
        call_body(task(file_mounts={"/a": 1})),
        call_body(task() | {"resources": SECRET}),
        call_body(task({"accelerators": "H200:NaN"})),
        call_body(task({"accelerators": {"H200": 1e300}})),
        call_body(task({"accelerators": {1: 1}})),
        call_body(task({"region": 1})),
        call_body(task({"cpus": SECRET})),
        call_body(task({"priority": "high"})),
        call_body(task({"priority_class": "urgent"})),
        call_body(task(), config={"kubernetes": {"context_configs": 1}}, server_config={"kubernetes": 1}),
    ],
    ids=lambda body: str(len(body)),
)
def test_a_bad_body_is_refused_and_never_repeated(body, caplog):
    caplog.set_level(logging.DEBUG)
    reply = post(body)
    assert reply.status_code == 400
    assert SECRET not in reply.text + caplog.text
