import pytest
from django.core.cache import cache
from django.urls import reverse
from django.utils import timezone
from hypothesis import given
from hypothesis import settings as examples
from hypothesis import strategies as st

from jobs import lifecycle
from jobs.backends import SKYPILOT
from jobs.backends.base import Observation
from jobs.backends.run_log import STARTED_AGAIN
from jobs.logs import copying, store
from jobs.logs.policy import MAX_BYTES, OutputToken
from jobs.models import Job, Kind, Log, LogChunk, Origin
from jobs.states import State
from reaper.sampler.tokens import Token
from tests.jobs.backends.skypilot.test_logs import START, said, serve
from tests.support.organisation import make_job


def attempt(mark, *lines):
    return START + said(f"gpuplatform keeps this output as {mark}\n") + "".join(map(said, lines))


class Machine:
    """Speaks as sender.sh does."""

    def __init__(self, client, token, **headers):
        self.client, self.headers = client, {"Authorization": f"Bearer {token}", **headers}
        self.offset, self.position = 0, ""

    def post(self, body):
        headers = {**self.headers, "Position": self.position}
        return self.client.post(reverse("api-output"), body, "application/octet-stream", headers=headers)

    def send(self, log):
        """Returns the pause that it is asked to make."""
        pause, taken, self.position = self.post(log.encode()[self.offset :][:MAX_BYTES]).text.split()
        self.offset += int(taken)
        return int(pause)


@pytest.fixture
def job(org):
    remote = {"backend": SKYPILOT, "remote_name": "train", "remote_id": "1"}
    job = make_job(org.engineer, org.ranking, spec_text="secrets: {KEY: open-sesame}", **remote)
    Log.objects.create(job=job)
    return job


@pytest.fixture
def machine(client, job):
    return lambda: Machine(client, OutputToken(job.user_id, "train").signed())


def stored(job):
    return "".join(store.whole(job)).replace(f"({job.name}) ", "")


def ask_skypilot(job):
    Log.objects.update(sent_at=None, leased_until=None)
    copying.copy(job.pk)


@pytest.mark.parametrize("state", [State.QUEUED, State.LAUNCHING])
def test_output_waits_until_a_restored_job_is_adopted(job, machine, state):
    Job.objects.update(state=state)
    assert machine().post(attempt("0-11", "a stored secret\n").encode()).status_code == 202
    assert stored(job) == ""


def test_a_preempted_attempt_stays_although_skypilot_was_never_asked_for_it(scripted, job, machine):
    machine().send(attempt("0-11", "step 1\n", "step 2\n", "\r45%\r", "46%"))
    scripted.add_job("train")["recovery_count"] = 1
    serve(scripted, attempt("0-22", "step 1\n", "done\n"))
    ask_skypilot(job)
    assert stored(job) == f"step 1\nstep 2\n45%\n{STARTED_AGAIN}step 1\ndone\n"


def test_each_line_is_stored_once_whichever_way_it_comes_first(scripted, job, machine):
    scripted.add_job("train")
    pieces = ["same\n", "same\n", "\r10%\n", "\r50%\r100%\n", "key open-sesame ✓\n", "last\n"]
    log = attempt("0-11", *pieces)

    @examples(max_examples=25)
    @given(st.lists(st.tuples(st.sampled_from(["sent", "resent", "served"]), st.integers(0, len(log)))))
    def check(steps):
        LogChunk.objects.all().delete()
        Log.objects.update(cursor="", length=0)
        sender = machine()
        for way, size in [*sorted(steps[:5], key=lambda step: step[1]), ("sent", len(log))]:
            if way == "served":
                serve(scripted, log[:size])
                ask_skypilot(job)
            else:
                sender = machine() if way == "resent" else sender
                sender.send(log[:size])
        assert stored(job) == "same\nsame\n100%\nkey <hidden> ✓\nlast\n"

    check()


def test_tasks_that_run_at_once_are_not_taken_for_each_other(job, machine):
    trainer, helper = machine(), machine()
    trainer.send(attempt("0-11", "a\n"))
    helper.send(attempt("1-22", "b\n"))
    trainer.send(attempt("0-11", "a\n", "c\n"))
    assert stored(job) == "a\nb\nc\n"


def test_an_endless_line_is_cut_and_the_next_one_arrives(job, machine):
    sender, log = machine(), attempt("0-11", "x" * 2 * MAX_BYTES + "\n", "next\n")
    assert [sender.send(log) for _ in range(4)] == [1, 1, 1, 10]
    assert stored(job).endswith("was left out]\nnext\n")
    assert sender.post(b"x" * (MAX_BYTES + 1)).status_code == 413


def test_a_watched_log_is_sent_at_once_and_skypilot_is_left_alone(job, machine):
    sender = machine()
    assert sender.send(attempt("0-11", "a\n")) == 10
    store.watch(job)
    assert sender.send(attempt("0-11", "a\n", "b\n")) == 1
    assert copying.due() == []
    Log.objects.update(sent_at=job.created_at - store.SENDING_FOR)
    assert copying.due() == [job.pk]


def test_many_machines_are_told_to_send_less_often(org, job, machine, settings, request):
    settings.LOG_SENDS_PER_SECOND = 1
    cache.clear()
    request.addfinalizer(cache.clear)
    for _ in range(14):
        Log.objects.create(job=make_job(org.engineer, org.ranking), sent_at=timezone.now())
    assert machine().send(attempt("0-11", "a\n")) == 15


def test_only_a_live_jobs_own_token_is_heard(client, job, machine):
    body = attempt("0-11", "a\n")
    for token in ("", "nonsense", Token(job.user_id, "train").signed()):
        assert Machine(client, token).post(body).text == "stop"
    assert Machine(client, OutputToken(job.user_id + 1, "train").signed()).post(body).status_code == 202
    Job.objects.update(state=State.CANCELLED, ended_at=job.created_at)
    assert machine().post(body).text == "stop"
    assert stored(job) == ""


@pytest.mark.parametrize(
    ("headers", "remote"),
    [
        ({"Managed-Job": "7"}, {"remote_id": "7"}),
        ({"Cluster": "mine"}, {"kind": Kind.CLUSTER, "remote_name": "mine"}),
    ],
)
def test_a_job_started_with_sky_is_heard_once_it_is_discovered(org, client, headers, remote):
    sender = Machine(client, OutputToken.for_sky(org.engineer.pk, "").signed(), **headers)
    assert sender.post(attempt("0-11", "a\n")).status_code == 202
    job = make_job(org.engineer, org.ranking, origin=Origin.DISCOVERED, **remote)
    sender.send(attempt("0-11", "a\n"))
    assert stored(job) == "a\n"


@pytest.mark.parametrize(
    ("ending", "state"),
    [
        ("", State.SUCCEEDED),
        ("ERROR: \x1b[31mJob 1 failed with return code list:\x1b[0m [3] \n", State.FAILED),
        (
            "ERROR: \x1b[31mJob 1's setup failed. Failed workers: (pid=7, returncode=3).\x1b[0m\n",
            State.FAILED,
        ),
    ],
)
def test_a_cluster_that_takes_itself_down_ends_as_its_commands_did(job, machine, ending, state):
    Job.objects.update(kind=Kind.CLUSTER)
    machine().send(attempt("0-11", "step 1\n") + ending)
    lifecycle.apply_observation(job.pk, Observation(State.SUCCEEDED), timezone.now())
    assert Job.objects.get().state == state
