from datetime import timedelta
from decimal import Decimal

import pytest
from django.utils import timezone

from costs import ledger
from jobs.models import Job
from jobs.states import State
from tests.jobs.sweeps.support import end, jobs_of, started, sweep_text
from tests.support.catalog import CATALOGS, load_catalogs, set_up_sites
from tests.support.fake_backend import spec_text
from tests.support.organisation import api_as

pytestmark = pytest.mark.usefixtures("backend")


def post(user, path, spec, **headers):
    return api_as(user).post(f"/api/v1/{path}/", {"spec": spec}, headers=headers)


def test_a_repeat_with_its_key_returns_the_first_sweep(org):
    key = {"Idempotency-Key": "once"}
    first, second = (post(org.engineer, "sweeps", sweep_text(), **key) for _ in range(2))
    assert (first.status_code, second.status_code, first.json()) == (201, 201, second.json())
    assert first.json()["jobs"] == list(Job.objects.order_by("pk").values_list("pk", flat=True))
    assert (first.json()["states"], first.json()["total_usd"]) == ({"queued": 6}, "0.00")
    assert post(org.engineer, "sweeps", sweep_text("{A: [1]}"), **key).status_code == 409


def test_each_route_says_where_the_other_kind_of_spec_goes(org):
    assert "/api/v1/sweeps/" in post(org.engineer, "jobs", sweep_text()).json()["errors"][0]["message"]
    assert "has no matrix" in post(org.engineer, "sweeps", spec_text()).json()["errors"][0]["message"]
    price = post(org.engineer, "jobs/preview", sweep_text(more="max_duration: 2h")).json()["sweep"]
    assert price == {"jobs": 6, "gpus": "6", "usd_per_hour": "18.00", "max_usd": "36.00"}
    assert not Job.objects.exists()


def test_the_most_that_it_can_cost_is_on_the_dearest_offer_that_it_may_move_on_to(org):
    set_up_sites("limits: {approval_over_usd_per_hour: '12'}", providers="[lambda]")
    rows = "".join(f"gpu_1x_a10,A10,1,30,200,{usd},region-{usd},\n" for usd in range(1, 26))
    load_catalogs(**{"lambda": CATALOGS["lambda"] + rows})
    spec = sweep_text(resources="{accelerators: 'A10:1'}", more="max_duration: 2h")
    assert post(org.engineer, "jobs/preview", spec).json()["sweep"]["max_usd"] == "300.00"


def test_its_cost_holds_the_jobs_that_were_run_again_and_its_states_do_not(org, backend):
    sweep = started(org.engineer, backend, at=timezone.now() - timedelta(hours=1))
    end(backend, jobs_of(sweep)[:2], State.FAILED)
    end(backend, jobs_of(sweep)[2:])
    ledger.post_due()
    path = f"/api/v1/sweeps/{sweep.pk}/"
    assert api_as(org.engineer).post(f"{path}run-failed/").json()["states"] == {"queued": 2, "succeeded": 4}
    reply = api_as(org.lead).post(f"{path}cancel/", {"reason": "Enough"}).json()
    assert (reply["state"], reply["states"]) == ("cancelled", {"cancelled": 2, "succeeded": 4})
    records = api_as(org.finance).get("/api/v1/costs/records/").json()["results"]
    assert Decimal(reply["total_usd"]) == sum(Decimal(record["total_usd"]) for record in records) > 0
    assert reply["points"][-1]["values"] == {"LR": "no", "SEED": "2"}
    assert [point["values"] for point in api_as(org.finance).get(path).json()["points"]] == [{}] * 8
