import threading

import pytest
from hypothesis import given
from hypothesis import strategies as st
from sky.skylet.log_lib import LOG_FILE_START_STREAMING_AT

from jobs.backends import SKYPILOT
from jobs.backends.base import Ref
from jobs.backends.run_log import LOG_START, LONGEST_LINE, LogParser
from jobs.logs import copying
from jobs.models import Kind, Log
from tests.support.organisation import make_job

JOB = Ref("train", remote_id="1")
START = (
    '<sky-payload>"<rich_stop></rich_stop>"</sky-payload>\n'
    "\x1b[2m├── \x1b[0m\x1b[2mWaiting for task resources on 1 node.\x1b[0m\n"
    "\x1b[2m└── \x1b[0mJob started. Streaming logs...\n"
)
END = "\x1b[0m\x1b[32m✓ Job finished (status: FAILED).\x1b[0m\x1b[0m\n"


def said(text, origin="train, pid=7"):
    return f"\x1b[36m({origin})\x1b[0m {text}"


STREAM = (
    START
    + said("installed ✓\n", "setup pid=5")
    + said("\x1b[1mbold\x1b[0m\r\n")
    + said("\n")
    + said("0%\r50%\r100%\n")
    + said("from afar\n", "worker1, rank=1, pid=9, ip=10.0.0.2")
    + said("no newline")
    + "srun: error: localhost: task 0: Exited with exit code 3\n"
    + END
).encode()
EXPECTED = "installed ✓\nbold\n\n100%\n(worker1) from afar\nno newline\n"


@given(st.integers(0, len(STREAM)), st.integers(1, 50))
def test_a_reading_cut_anywhere_continues_without_loss_or_repeat(cut, size):
    first = LogParser(skip=0)
    text = first.feed(STREAM[:cut])
    second = LogParser(skip=first.lines)
    text += "".join(second.feed(STREAM[at : at + size]) for at in range(0, len(STREAM), size))
    assert text == EXPECTED


@pytest.mark.parametrize(
    "line",
    [
        "srun: error: node3: task 0: Exited with exit code 1\n",
        "12:00 srun: error: node3: tasks 0-3: Killed\n",
        "stderr='srun: error: Unable to create step'\n",
    ],
)
def test_a_jobs_own_srun_errors_are_kept(line):
    from_skypilots_srun = "srun: error: node4: task 1: Killed\n"
    stream = START + said(line) + from_skypilots_srun + said("next\n")
    assert LogParser(skip=0).feed(stream.encode()) == f"{line}next\n"


@pytest.mark.parametrize(
    "pieces",
    [
        [said("\r"), said("10%\r"), said("50%\r"), said("100%\n")],  # Slurm
        [said("\r10%\n"), said("\r30%\r50%\n"), said("\r70%\n"), said("\r100%\n")],  # Ray
    ],
)
def test_a_progress_bar_is_one_line_however_its_states_arrive(pieces):
    parser = LogParser(skip=0)
    assert parser.feed((START + "".join(pieces[:3])).encode()) == ""
    assert parser.progress in ("10%", "70%")
    next_bar = "".join(pieces)
    assert parser.feed((pieces[3] + next_bar + said("done\n")).encode()) == "100%\n100%\ndone\n"
    assert parser.progress == ""


def test_an_endless_line_is_cut_and_says_so():
    output = LogParser(skip=0)
    text = "".join(output.feed(chunk.encode()) for chunk in [START, said(""), *["x" * 65536] * 50, "\n"])
    assert len(text) < LONGEST_LINE + 100
    assert text.endswith("was left out]\n")


def serve(scripted, text):
    scripted.instead["/jobs/logs"] = lambda handler: handler.reply(200, text.encode())


def read(scripted, cursor=""):
    batches = list(scripted.backend.logs(JOB, cursor, follow=False))
    return "".join(batch.text for batch in batches), batches[-1].cursor if batches else cursor


def test_the_cursor_starts_afresh_after_a_recovery(scripted):
    job = scripted.add_job("train")
    serve(scripted, START + said("one\n") + said("two\n") + START + said("of the next attempt\n"))
    text, cursor = read(scripted)
    assert text == "one\ntwo\n"
    job["status"] = "RECOVERING"
    assert read(scripted, cursor) == ("", cursor)
    job |= {"status": "RUNNING", "recovery_count": 1}
    serve(scripted, START + said("one\n"))
    assert read(scripted, cursor)[0] == "--- SkyPilot started the job again ---\none\n"


def test_the_log_of_another_job_under_the_same_id_is_not_read(scripted):
    scripted.add_job("somebody-elses")
    serve(scripted, START + said("private\n"))
    assert read(scripted)[0] == ""


def test_a_recovery_during_the_call_puts_no_lines_under_the_old_cursor(scripted):
    scripted.add_job("train")

    def recovers(handler):
        scripted.routes["/jobs/events"] = lambda body: [{"new_status": "RECOVERING"}]
        handler.reply(200, (START + said("of the next attempt\n")).encode())

    scripted.instead["/jobs/logs"] = recovers
    assert read(scripted)[0] == ""


def test_a_silent_job_still_yields_and_closing_hangs_up(scripted):
    scripted.add_job("train")
    hung_up = threading.Event()

    def silent(handler):
        handler.reply(200, START.encode())
        handler.rfile.read()
        hung_up.set()

    scripted.instead["/jobs/logs"] = silent
    batches = scripted.backend.logs(JOB, "", follow=True)
    assert [next(batches).text, next(batches).text] == ["", ""]
    batches.close()
    assert hung_up.wait(60)


@pytest.mark.parametrize(("status", "is_told"), [("FAILED", True), ("SUCCEEDED", False)])
def test_a_dev_environments_failed_run_is_on_its_page(scripted, org, client, status, is_told):
    scripted.add_cluster("box", (1000, None))
    stream = START + said("one\n") + END.replace("FAILED", status)
    scripted.instead["/logs"] = lambda handler: handler.reply(200, stream.encode())
    remote = {"backend": SKYPILOT, "remote_name": "box", "remote_id": "box"}
    job = make_job(org.engineer, org.ranking, kind=Kind.CLUSTER, is_dev=True, **remote)
    Log.objects.create(job=job)
    copying.copy(job.pk)
    client.force_login(org.engineer)
    assert ("Its run command failed" in client.get(job.get_absolute_url()).text) == is_told
    assert job.events.count() == is_told


def test_a_log_starts_with_the_words_that_skypilot_uses():
    assert LOG_START == LOG_FILE_START_STREAMING_AT
