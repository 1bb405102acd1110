from decimal import Decimal

import pytest

from tests.support.fake_backend import spec_text
from tests.support.follow import Followed

pytestmark = [pytest.mark.skypilot, pytest.mark.thorough]

TOKEN = "a-stored-token-for-the-team"
RUN = 'echo "rate $LR with $TEAM_TOKEN of ${#TEAM_TOKEN}"'
MATRIX = "matrix: {LR: [1e-4, 3e-4]}\nsecrets: {TEAM_TOKEN: }\n"


def test_each_job_gets_its_value_and_the_secret_and_the_sweep_costs_their_sum(sky_stack, search_api):
    secret = {"name": "TEAM_TOKEN", "value": TOKEN, "team": "search"}
    assert sky_stack.api("lead1").post("/api/v1/secrets/", json=secret).status_code == 201
    reply = search_api.post("/api/v1/sweeps/", json={"spec": spec_text(RUN, name="rates", more=MATRIX)})
    assert reply.status_code == 201, reply.text
    jobs = [Followed(sky_stack, search_api, job_id) for job_id in reply.json()["jobs"]]

    for job, rate in zip(jobs, ["1e-4", "3e-4"], strict=True):
        job.reaches("succeeded")
        log = job.whole_log()
        assert f"rate {rate} with " in log
        assert f" of {len(TOKEN)}" in log
        assert TOKEN not in log

    total = sum(Decimal(job.cost_record()["total_usd"]) for job in jobs)
    sweep = search_api.get(f"/api/v1/sweeps/{reply.json()['id']}/").json()
    assert Decimal(sweep["total_usd"]) == total > 0
