from datetime import timedelta

import pytest
import redis
import time_machine
from django.core.cache import cache
from django.test import Client
from django.utils import timezone

from gpuplatform.runtime.home import Home
from gpuplatform.runtime.supervisor import Supervisor
from gpuplatform.runtime.valkey import start_valkey
from tests.support.organisation import PASSWORD, api_as


def sign_in(login, password):
    return Client().post("/accounts/login/", {"login": login, "password": password})


@pytest.fixture
def valkey(settings, tmp_path):
    home = Home(tmp_path)
    with home.claimed(), home.socket_directory() as sockets, Supervisor(home) as supervisor:
        url = start_valkey(supervisor, sockets)
        backend = "gpuplatform.accounts.signin.rate_limits.RedisWithLocalFallback"
        settings.CACHES = {"default": {"BACKEND": backend, "LOCATION": [url]}}
        yield redis.Redis.from_url(url)


@pytest.fixture
def clock():
    with time_machine.travel(timezone.now().replace(second=15, microsecond=0), tick=False) as clock:
        yield clock


def test_ten_failures_lock_one_username_for_five_minutes(org, clock):
    for _ in range(10):
        assert "do not match" in sign_in("eng1", "wrong").text
    assert "Too many failed attempts" in sign_in("ENG1", PASSWORD).text
    assert sign_in("eng2", PASSWORD).status_code == 302
    clock.shift(timedelta(minutes=5, seconds=1))
    assert sign_in("eng1", PASSWORD).status_code == 302


def test_api_calls_are_counted_in_redis_for_each_user_and_minute(org, settings, valkey, clock):
    settings.API_CALLS_PER_MINUTE = 2
    replies = [api_as(org.engineer).get("/api/v1/jobs/") for _ in range(3)]
    assert [reply.status_code for reply in replies] == [200, 200, 429]
    assert (replies[2]["Retry-After"], replies[2].json()["errors"][0]["code"]) == ("45", "throttled")
    assert valkey.mget(valkey.keys("*api-calls*")) == [b"3"]
    assert api_as(org.lead).get("/api/v1/jobs/").status_code == 200
    clock.shift(45)
    assert api_as(org.engineer).get("/api/v1/jobs/").status_code == 200


def test_sign_in_and_the_api_outlive_redis_and_stay_limited(org, settings, valkey, clock):
    settings.API_CALLS_PER_MINUTE = 1
    cache.set("connected", 1)
    valkey.shutdown(nosave=True)
    assert sign_in("eng1", PASSWORD).status_code == 302
    assert [api_as(org.engineer).get("/api/v1/jobs/").status_code for _ in range(2)] == [200, 429]
