from datetime import timedelta

import pytest
from django.conf import settings
from django.urls import reverse
from django.utils import timezone
from hypothesis import given
from hypothesis import strategies as st

from jobs.backends.base import BackendError, LogBatch
from jobs.backends.local import output, supervisor
from jobs.logs import copying, store
from jobs.models import Job, Log
from tests.support.fake_backend import launched, work


@pytest.fixture
def job(org, backend):
    job = launched(org.engineer, more="envs: {HF_TOKEN: abcdef123456, EPOCHS: five}\n")
    backend.of(job).start()
    return job


def test_lines_are_prefixed_masked_and_kept_after_the_end(job, backend):
    backend.of(job).output = "token abcdef123456\0, five epochs\n"
    work(job)
    backend.of(job).output += "done\n"
    backend.of(job).end()
    work(job)
    backend.jobs.clear()
    assert "".join(store.whole(job)) == "(train) token <hidden>, five epochs\n(train) done\n"
    assert store.is_complete(job)


def test_a_reader_gets_only_what_is_new(job, backend):
    backend.of(job).output = "one\n"
    work(job)
    first = store.excerpt(job, 0)
    backend.of(job).output += "two\n"
    work(job)
    assert store.excerpt(job, first.end).text == "(train) two\n"


def test_the_middle_of_a_flood_is_left_out(job, backend, monkeypatch):
    for name, size in {"HEAD": 100, "TAIL": 200, "CHUNK": 50}.items():
        monkeypatch.setattr(store, name, size)
    for hundred in range(10):
        backend.of(job).output += "".join(f"line {hundred * 100 + n:04}\n" for n in range(100))
        work(job)
    lines = "".join(store.whole(job)).splitlines()
    assert lines[9:12] == ["(train) line 0009", "[9,700 characters left out]", "(train) line 0980"]
    assert (lines[0], lines[-1], len(lines)) == ("(train) line 0000", "(train) line 0999", 31)


def test_a_failed_last_read_is_repeated(job, backend, monkeypatch):
    def broken(ref, cursor, follow):
        yield LogBatch("one\n", "4")
        raise BackendError

    backend.of(job).output = "one\ntwo\n"
    backend.of(job).end()
    with monkeypatch.context() as patch:
        patch.setattr(backend, "logs", broken)
        work(job)
    assert not store.is_complete(job)
    work(job)
    assert "".join(store.whole(job)) == "(train) one\n(train) two\n"


def test_a_reader_that_was_overtaken_writes_nothing(job, backend, monkeypatch):
    def overtaken(ref, cursor, follow):
        Log.objects.update(cursor="elsewhere")
        yield LogBatch("stale\n", "6")

    monkeypatch.setattr(backend, "logs", overtaken)
    Log.objects.update(leased_until=None)
    copying.copy(job.pk)
    assert not job.log_chunks.exists()


def test_a_job_that_has_just_started_holds_up_no_other_log(org, backend, monkeypatch, settings):
    settings.LOG_READERS = 4
    monkeypatch.setattr(backend, "log_interval", timedelta(minutes=2))
    new, *old = jobs = [launched(org.engineer) for _ in range(4)]
    for job in jobs:
        backend.of(job).start()
    work()
    for minutes, job in enumerate(old, start=3):
        Log.objects.filter(job=job).update(read_at=timezone.now() - timedelta(minutes=minutes))
    assert copying.due() == [old[2].pk, old[1].pk]
    store.watch(Job.objects.get(pk=new.pk))
    assert copying.due() == [new.pk, old[2].pk]


@given(st.lists(st.sampled_from(["a", "é", "\n", "x" * 40_000]), max_size=12).map("".join))
def test_chunks_lose_nothing(text):
    chunks = list(store.split(1, 0, text))
    assert "".join(chunk.text for chunk in chunks) == text
    assert all(
        text[chunk.start :].startswith(chunk.text) and len(chunk.text) <= store.CHUNK for chunk in chunks
    )


def test_a_watched_progress_bar_is_shown_as_it_moves_and_stored_once(job, backend, client, monkeypatch):
    def copy_after(printed):
        with (folder / supervisor.OUTPUT).open("ab") as file:
            file.write(printed)
        Log.objects.update(leased_until=None)
        copying.copy(job.pk)
        return client.get(reverse("jobs:log", args=[job.pk, 0])).text

    folder = settings.GPUPLATFORM_HOME
    monkeypatch.setattr(supervisor, "is_alive", lambda folder: True)
    monkeypatch.setattr(backend, "logs", lambda ref, at, follow: output.read(folder, int(at or 0), False))
    client.force_login(job.user)
    assert "(train) 10%" in copy_after(b"start\n\r10%\r20%")
    shown = copy_after(b"\r30% abcdef123456\r40%")
    assert "(train) 30% &lt;hidden&gt;" in shown
    assert "10%" not in shown
    assert "(train) 30%" in copy_after(b"")
    copy_after(b"\r100%\n")
    assert "".join(store.whole(job)) == "(train) start\n(train) 100%\n"
