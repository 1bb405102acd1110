"""A job on a real stack, as its user sees it through the API."""

from datetime import datetime
from decimal import Decimal

from jobs.backends.base import Ref
from jobs.states import ENDED
from tests.support.stack import wait_until

PATIENCE_SECONDS = 900


class Followed:
    def __init__(self, stack, api, job_id):
        self.stack, self.api, self.id = stack, api, job_id
        self.path = f"/api/v1/jobs/{job_id}/"

    @classmethod
    def submit(cls, stack, api, spec, files=None):
        form = {"data": {"spec": spec}, "files": files} if files else {"json": {"spec": spec}}
        reply = api.post("/api/v1/jobs/", **form)
        assert reply.status_code == 201, reply.text
        return cls(stack, api, reply.json()["id"])

    @classmethod
    def discovered(cls, stack, api, name):
        query = "SELECT id FROM jobs_job WHERE origin = 'discovered' AND name = %s"
        ((job_id,),) = patiently(lambda: stack.sql(query, [name]), f"{name} to be discovered")
        return cls(stack, api, job_id)

    def get(self):
        return self.api.get(self.path).json()

    @property
    def ref(self):
        columns = "remote_name, kind = 'cluster', request_id, remote_id, username"
        return Ref(*self.stack.sql(f"SELECT {columns} FROM jobs_job WHERE id = %s", [self.id])[0])

    def until(self, condition, what):
        """The job, once the condition holds. Fails at once if the job ends without that."""

        def reached():
            job = self.get()
            holds = condition(job)
            assert holds or job["state"] not in ENDED, f"Waited for {what}, and got {job}"
            return holds and job

        return patiently(reached, what)

    def reaches(self, state):
        return self.until(lambda job: job["state"] == state, f"job {self.id} to be {state}")

    def prints(self, text):
        def printed():
            reply = self.api.get(f"{self.path}logs/")
            assert text in reply.text or reply.headers["Log-Complete"] != "true", reply.text
            return text in reply.text and reply.text

        return patiently(printed, f"{text!r} in the log")

    def whole_log(self):
        def complete():
            reply = self.api.get(f"{self.path}logs/")
            return [reply.text] if reply.headers["Log-Complete"] == "true" else None

        return patiently(complete, "the whole log")[0]

    def cancel(self):
        assert self.api.post(f"{self.path}cancel/").status_code == 200

    def stretches(self):
        moments = [(attempt["started_at"], attempt["ended_at"]) for attempt in self.get()["attempts"]]
        return [tuple(moment and datetime.fromisoformat(moment) for moment in pair) for pair in moments]

    def cost_so_far(self):
        records = self.api.get("/api/v1/costs/records/", params={"job": self.id}).json()["results"]
        return sum(Decimal(record["total_usd"]) for record in records)

    def cost_record(self):
        (record,) = self.cost_records()
        return record

    def cost_records(self):
        """Of an ended job, once the ledger has all of it."""
        unposted = "SELECT 1 FROM jobs_attempt WHERE job_id = %s AND needs_posting"
        patiently(lambda: not self.stack.sql(unposted, [self.id]), "the ledger")
        return self.api.get("/api/v1/costs/records/", params={"job": self.id}).json()["results"]

    def assert_billed(self, usd_per_hour, cost_owner="search/ranking"):
        """For exactly the time of its attempts."""
        record = self.cost_record()
        seconds = Decimal(sum((end - start).total_seconds() for start, end in self.stretches()))
        assert seconds > 0
        assert record["cost_owner"] == cost_owner
        assert abs(Decimal(record["total_usd"]) - seconds * Decimal(usd_per_hour) / 3600) < Decimal("0.00001")


def patiently(condition, what):
    return wait_until(condition, what, timeout=PATIENCE_SECONDS, interval=1.5)
