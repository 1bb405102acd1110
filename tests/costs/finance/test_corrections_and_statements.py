from datetime import date
from decimal import Decimal

import pytest
from django.db import DatabaseError, transaction

from costs import ledger
from costs.finance import statements
from costs.models import Correction, Entry, Statement, StatementLine
from gpuplatform.accounts.models import AuditEvent
from jobs.catalog.models import ClusterGpu
from jobs.models import Job
from tests.costs.support import assert_totals_match_entries, at, billed, exported, get, revise, set_zone
from tests.support.fake_backend import launched, work
from tests.support.forms import version_in
from tests.support.organisation import make_attempt, make_job

MAY = {"from": "2026-05-01", "to": "2026-05-31"}
JUNE = {"from": "2026-06-01", "to": "2026-06-30"}
IN_MAY = "from=2026-05-01&to=2026-05-31"
LAYOUTS = ("records", "daily", "statement", "focus")


@pytest.fixture
def may(org, client, time_machine):
    time_machine.move_to(at("2026-06-10T12:00"), tick=False)
    org.plain = billed(org.engineer, org.ranking, "2026-05-31T22:00", 4)
    org.unpriced = billed(org.engineer, org.ranking, "2026-05-10T00:00", 10, None, provider="aws", gpus=2)
    org.unattributed = billed(org.other_engineer, None, "2026-05-11T00:00", 5)
    org.estimated = billed(org.engineer, org.ranking, "2026-05-12T00:00", 1, estimated=True)
    client.force_login(org.finance)
    return org


def statement(org, month):
    names = ("cost_owner", "kind", "usage_month", "total_usd")
    return [tuple(row[name] for name in names) for row in exported(org.finance, "statement", **month)]


def settle_everything(client):
    for url, fields in {
        f"rate/?{IN_MAY}&provider=aws&accelerator=H100&spot=false": {"usd": "1.25"},
        f"owner/?{IN_MAY}&user=eng3": {"cost_owner": "vision/detection"},
        f"estimates/?{IN_MAY}": {},
    }.items():
        assert client.get(f"/costs/finance/{url}").context["affected"].jobs == 1
        assert client.post(f"/costs/finance/{url}", {**fields, "reason": "Invoice 17"}).status_code == 302


def test_the_month_begins_with_what_is_unsettled(may, client):
    page = client.get("/costs/finance/?month=2026-05")
    seen = page.context
    assert (seen["unpriced"].gpu_hours, seen["unattributed"].usd, seen["estimated"].usd) == (20, 15, 3)
    assert seen["total_usd"] == 24
    assert page.text.index("Unpriced") < page.text.index("Statement by cost owner")


def test_settling_an_open_month_changes_it_in_place(may, client):
    settle_everything(client)
    assert statement(may, MAY) == [
        ("search/ranking", "usage", "2026-05", "34.00"),
        ("vision/detection", "usage", "2026-05", "15.00"),
    ]
    assert client.get("/costs/finance/?month=2026-05").context["is_settled"]
    assert [row["team"] for row in exported(may.finance, job=may.unattributed.pk)] == ["vision"]
    assert_totals_match_entries()


def test_a_closed_month_exports_the_same_bytes_after_corrections(may, client):
    assert client.post("/costs/finance/close/", {"month": "2026-05"}).status_code == 302
    before = [get(may.finance, "export", layout=layout, **MAY) for layout in LAYOUTS]
    settle_everything(client)
    revise(may.plain, started_at=at("2026-05-31T23:00"))
    billed(may.engineer, may.ranking, "2026-05-20T00:00", 2)
    set_zone("Asia/Tokyo")
    ledger.post_due()

    assert [get(may.finance, "export", layout=layout, **MAY) for layout in LAYOUTS] == before
    assert statement(may, JUNE) == [
        ("search/ranking", "usage", "2026-06", "9.00"),
        ("unattributed", "correction", "2026-05", "-15.00"),
        ("search/ranking", "correction", "2026-05", "25.00"),
        ("vision/detection", "correction", "2026-05", "15.00"),
    ]
    assert get(may.finance, "summary")["total_usd"] == "58.00"
    assert client.get("/costs/finance/?month=2026-05").context["is_settled"]


def test_a_month_settled_after_closing_does_not_claim_a_clean_statement(may, client):
    statements.close(date(2026, 5, 1), may.finance)
    settle_everything(client)
    assert client.get("/costs/finance/?month=2026-05").text.count("what was unsettled at closing") == 3


def test_a_bucket_leads_to_what_is_left_to_settle_and_not_to_what_was_settled(may, client):
    statements.close(date(2026, 5, 1), may.finance)
    settle_everything(client)
    billed(may.engineer, None, "2026-06-02T00:00", 2)
    seen = client.get("/costs/finance/").context
    assert (
        seen["unattributed"].usd == client.get(seen["bucket_urls"]["unattributed"]).context["total"].usd == 6
    )


def test_a_line_without_any_price_does_not_read_as_free(may, client):
    billed(may.engineer, may.detection, "2026-04-10T00:00", 10, None)
    row = client.get("/costs/finance/?month=2026-04").text.partition("<tbody>")[2].partition("</tr>")[0]
    assert (">unpriced<" in row, "$0.00" in row) == (True, False)


def test_the_forms_name_the_users_team_and_the_jobs_that_they_leave_alone(may, client):
    assert "eng3 is in team vision." in client.get(f"/costs/finance/owner/?{IN_MAY}&user=eng3").text
    make_attempt(make_job(may.engineer, may.ranking), at("2026-05-31T14:00"), estimated=True)
    ledger.post_due()
    assert "1 of these has not ended" in client.get(f"/costs/finance/estimates/?{IN_MAY}").text


def test_a_correction_keeps_its_usage_date_reason_and_author(may, client):
    statements.close(date(2026, 5, 1), may.finance)
    settle_everything(client)
    entry = Entry.objects.get(job=may.unpriced, priced=True)
    assert (entry.usage_day, entry.day) == (date(2026, 5, 10), date(2026, 6, 10))
    assert (entry.correction.author, entry.correction.reason) == (may.finance, "Invoice 17")
    assert AuditEvent.objects.filter(action="cost.rate", actor=may.finance).exists()
    for url in ("/costs/finance/", "/costs/finance/?month=2026-05", f"/costs/jobs/{may.unpriced.pk}/"):
        assert "Invoice 17" in client.get(url).text


def test_a_running_job_goes_on_at_its_new_rate_and_keeps_the_reason(may, client, time_machine):
    job = make_job(may.engineer, may.ranking)
    make_attempt(job, at("2026-06-10T10:00"), usd_per_hour=None)
    client.post(f"/costs/jobs/{job.pk}/attempts/1/", {"usd_per_hour": "2", "reason": "Agreed rate"})
    time_machine.shift(3600)
    ledger.post_due()
    panel = client.get(f"/costs/jobs/{job.pk}/")
    assert (panel.context["total"].usd, panel.context["total"].unpriced_gpu_hours) == (6, 0)
    assert "Agreed rate" in panel.text


def test_a_closed_statement_outlasts_its_jobs_a_new_name_and_any_update(may):
    statements.close(date(2026, 5, 1), may.finance)
    before = get(may.finance, "export", layout="statement", **MAY)
    ledger.forget(list(Job.objects.values_list("id", flat=True)))
    Job.objects.all().delete()
    may.ranking.name = "search/renamed"
    may.ranking.save()
    assert get(may.finance, "export", layout="statement", **MAY) == before
    with pytest.raises(DatabaseError), transaction.atomic():
        StatementLine.objects.update(usd=0)


def test_closing_first_posts_what_ran_to_the_end_of_the_month(may):
    make_attempt(make_job(may.engineer, may.detection), at("2026-05-31T14:00"))
    statements.close(date(2026, 5, 1), may.finance)
    assert ("vision/detection", "usage", "2026-05", "30.00") in statement(may, MAY)


@pytest.mark.parametrize(
    ("month", "answer"), [("2026-06", "not over yet"), ("2026-04", "closed already"), ("May", "as 2026-01")]
)
def test_only_a_past_month_is_closed_and_only_once(may, client, month, answer):
    statements.close(date(2026, 4, 1), may.finance)
    assert answer in client.post("/costs/finance/close/", {"month": month}, follow=True).text
    assert Statement.objects.count() == 1


def test_one_attempt_is_corrected_in_rate_and_time(may, client):
    url = f"/costs/jobs/{may.estimated.pk}/attempts/1/"
    fields = {
        "usd_per_hour": "2",
        "started_at": "2026-05-12T00:00",
        "ended_at": "2026-05-12T03:00",
        "reason": "Logs",
    }
    assert client.post(url, fields).status_code == 302
    (record,) = get(may.finance, "records", job=may.estimated.pk)["results"]
    assert (record["total_usd"], record["usd_per_gpu_hour"], record["estimated_usd"]) == (
        "6.00",
        "2.00",
        "0.00",
    )
    assert "Nothing would change" in client.post(url, fields).text
    assert Correction.objects.count() == 1


@pytest.mark.parametrize(
    "wrong",
    [
        {"usd_per_hour": "-1"},
        {"usd_per_hour": "1e40"},
        {"usd_per_hour": "NaN"},
        {"ended_at": "2026-05-11T00:00"},
        {"ended_at": "9999-12-31T23:59"},
        {"started_at": "0001-01-01T00:00"},
        {"reason": " "},
    ],
)
def test_a_wrong_correction_is_refused_at_its_field(may, client, wrong):
    fields = {
        "usd_per_hour": "2",
        "started_at": "2026-05-12T00:00",
        "ended_at": "2026-05-12T03:00",
        "reason": "Logs",
    }
    response = client.post(f"/costs/jobs/{may.estimated.pk}/attempts/1/", fields | wrong)
    assert response.context["form"].errors.keys() == wrong.keys()
    assert not Correction.objects.exists()


def test_machines_without_gpus_are_priced_by_the_node(may, client):
    job = billed(may.engineer, may.ranking, "2026-05-01T00:00", 2, None, accelerator="", gpus=0, nodes=3)
    client.post(f"/costs/finance/rate/?{IN_MAY}&accelerator=none", {"usd": "0.5", "reason": "Agreed"})
    assert get(may.finance, "records", job=job.pk)["results"][0]["total_usd"] == "3.00"


def test_a_lead_can_neither_correct_nor_close(may, client):
    client.force_login(may.lead)
    job = may.plain.pk
    for url in (
        "finance/close",
        "finance/rate",
        "finance/owner",
        "finance/estimates",
        f"jobs/{job}/owner",
        f"jobs/{job}/attempts/1",
    ):
        assert client.post(f"/costs/{url}/", {"month": "2026-05", "reason": "x"}).status_code == 403


def test_changing_or_removing_a_price_changes_no_past_cost(org, backend, time_machine):
    time_machine.move_to(at("2026-06-10T12:00"), tick=False)
    job = launched(org.engineer)
    backend.of(job).start()
    work(job)
    ClusterGpu.objects.update(usd_per_gpu_hour=Decimal(9))
    time_machine.shift(7200)
    backend.of(job).end()
    work(job)
    ClusterGpu.objects.all().delete()
    revise(job)
    ledger.post_due()
    (record,) = get(org.lead, "records")["results"]
    assert (record["usd_per_gpu_hour"], record["total_usd"]) == ("3.00", "6.00")


@pytest.mark.parametrize(("rate", "saved"), [("0", "20.00"), ("15", "17.00"), ("40", "0.00"), ("", "0.00")])
def test_a_new_rate_invents_no_saving(may, client, rate, saved):
    job = billed(may.engineer, may.ranking, "2026-05-13T00:00", 1, "12", spot=True, on_demand_usd_per_hour=32)
    times = {"started_at": "2026-05-13T00:00", "ended_at": "2026-05-13T01:00"}
    reply = client.post(f"/costs/jobs/{job.pk}/attempts/1/", {"usd_per_hour": rate, "reason": "x", **times})
    assert reply.status_code == 302
    assert get(may.finance, "summary", job=job.pk)["spot_saved_usd"] == saved


def test_an_attempt_may_touch_the_next_but_not_overlap_it(may, client):
    job = billed(may.engineer, may.ranking, "2026-05-13T00:00", 1)
    make_attempt(job, at("2026-05-13T02:00"), 1)
    url = f"/costs/jobs/{job.pk}/attempts/1/"
    fields = {"usd_per_hour": "3", "started_at": "2026-05-13T00:00", "reason": "Logs"}
    refused = client.post(url, fields | {"ended_at": "2026-05-14T01:00"})
    assert "overlap attempt 2" in refused.context["form"].errors["ended_at"][0]
    assert not Correction.objects.exists()
    assert client.post(url, fields | {"ended_at": "2026-05-13T02:00"}).status_code == 302
    assert get(may.finance, "summary", job=job.pk)["total_usd"] == "9.00"


def test_what_retention_removed_unsettled_is_not_called_settled(may, client):
    ledger.forget(list(Job.objects.values_list("id", flat=True)))
    Job.objects.all().delete()
    page = client.get("/costs/finance/?month=2026-05").text
    assert page.count("too late to settle") == 3
    assert "<strong>None</strong>" not in page


def test_a_row_with_a_gpu_type_and_no_gpus_is_priced_by_the_node(may, client):
    job = billed(may.engineer, may.ranking, "2026-05-01T00:00", 2, None, accelerator="T4", gpus=0)
    client.post(f"/costs/finance/rate/?{IN_MAY}&accelerator=T4", {"usd": "0.5", "reason": "Agreed"})
    assert get(may.finance, "records", job=job.pk)["results"][0]["total_usd"] == "1.00"


def test_a_form_left_open_does_not_undo_a_colleagues_correction(may, client):
    url = f"/costs/jobs/{may.estimated.pk}/attempts/1/"
    opened = {"usd_per_hour": "3", "started_at": "2026-05-12T00:00", "ended_at": "2026-05-12T01:00"}
    opened |= {"reason": "Logs", **version_in(client.get(url))}
    assert client.post(url, opened | {"usd_per_hour": "2"}).status_code == 302

    stale = client.post(url, opened | {"ended_at": "2026-05-12T03:00"})
    assert stale.context["form"].errors["usd_per_hour"] == ["Changed meanwhile to: 2"]
    assert get(may.finance, "summary", job=may.estimated.pk)["total_usd"] == "2.00"


def test_nor_does_it_undo_a_new_owner(may, client):
    url = f"/costs/jobs/{may.unattributed.pk}/owner/"
    opened = {"reason": "Asked", **version_in(client.get(url))}
    assert client.post(url, opened | {"cost_owner": "vision/detection"}).status_code == 302
    assert "Changed meanwhile" in client.post(url, opened | {"cost_owner": "search/ranking"}).text
    assert Job.objects.get(pk=may.unattributed.pk).cost_owner == may.detection


def test_a_correction_is_labelled_and_no_share_exceeds_the_whole(may, client):
    statements.close(date(2026, 5, 1), may.finance)
    settle_everything(client)
    page = client.get("/costs/")
    shares = {row.keys[0]: row.share for row in page.context["rows"]}
    assert shares == {"search": 67, "vision": 33, "unattributed": None}
    assert "with a correction of $25.00" in page.text
    assert client.get("/costs/records/?team=unattributed").text.count("correction for May 2026") == 1
