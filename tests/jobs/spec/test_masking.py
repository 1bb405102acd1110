import json
from base64 import b64encode
from urllib.parse import quote, quote_plus

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gpuplatform.notifications.models import Notification
from jobs import lifecycle
from jobs.logs import store
from jobs.spec.masking import Masker, masker_for, masker_for_text
from jobs.states import State
from jobs.submit import preview
from tests.support.fake_backend import launched, spec_text, work
from tests.support.organisation import api_as
from tests.support.specs import accepted, text_with

SECRET = "s3cr3t-t3nant"
IN_A_PATH = f"secrets: {{TENANT: {SECRET}}}\nfile_mounts:\n  /data/$TENANT: s3://bucket\n"


@pytest.mark.parametrize(
    ("text", "secrets", "masked"),
    [
        ("a.c abc a.c", ["a.c", ""], "<hidden> abc <hidden>"),
        ("abcdef", ["abcd", "cdef"], "<hidden>"),
        (
            "(job) first line\n(job) second\n{",
            ["{\n  first line\n  second\n}"],
            "(job) <hidden>\n(job) <hidden>\n{",
        ),
        ("login three failed", ["postgres://u:three@h/d"], "login <hidden> failed"),
        ("steps: s", ["s"], "steps: <hidden>"),
        ("It says: 0123456789.", ["0123456789abcdef"], "It says: <hidden>."),  # cut short at a limit
    ],
)
def test_masking_leaves_no_part_of_a_value(text, secrets, masked):
    assert Masker(secrets)(text) == masked


@given(st.lists(st.sampled_from(["hidd", "den", "e", "abcd", " "])).map("".join))
def test_masking_twice_changes_nothing_more(text):
    mask = Masker(["hidd", "abcd"])
    assert mask(mask(text)) == mask(text)


def test_a_spec_and_its_stored_text_are_masked_alike():
    more = (
        "secrets: {ANY: plain}\nenvs: {HF_TOKEN: abcdef123456, MODEL: llama}\nsetup: x hf_abcdefghijklmnopqr"
    )
    for mask in (masker_for(accepted(more)), masker_for_text(text_with(more))):
        assert mask("plain abcdef123456 llama hf_abcdefghijklmnopqr") == "<hidden> <hidden> llama <hidden>"


def test_a_stored_spec_that_the_checks_refuse_is_still_masked():
    assert masker_for_text("unknown: 1\nsecrets: {A: hunter2}")("a hunter2") == "a <hidden>"


def test_a_secret_in_a_mount_path_is_in_no_warning(org, backend, client):
    warnings = preview(spec_text(more=IN_A_PATH), org.engineer).result.warnings
    assert "/data/<hidden> will be missing" in "".join(warnings)
    job = launched(org.engineer, more=IN_A_PATH)
    for user in (org.teammate, org.finance):
        client.force_login(user)
        for shown in (client.get(job.get_absolute_url()), api_as(user).get(f"/api/v1/jobs/{job.pk}/")):
            assert "will be missing" in shown.text
            assert SECRET not in shown.text


def test_no_sentence_that_is_stored_about_a_job_holds_its_secret(org, backend):
    job = launched(org.engineer, more=IN_A_PATH)
    lifecycle.note(job, f"Noted {SECRET}.")
    backend.of(job).end(State.FAILED, detail=f"Cannot mount {SECRET}.")
    work(job)
    assert job.detail == Notification.objects.get().body == "Cannot mount <hidden>."
    events = [event.message for event in job.events.all()]
    assert events[-2:] == ["Noted <hidden>.", "Cannot mount <hidden>."]


def test_a_plain_word_under_a_secret_name_stays_in_the_log(org, backend):
    job = launched(org.engineer, more='envs: {SORT_KEY: loss, MAX_TOKEN: "2048"}\n')
    backend.of(job).start()
    backend.of(job).output = "loss=0.5 at 2048\n"
    work(job)
    assert "".join(store.whole(job)) == "(train) loss=0.5 at 2048\n"


@pytest.mark.parametrize("encode", [quote, quote_plus, json.dumps])
def test_an_encoded_copy_is_masked(encode):
    secret = 'p@ss/w"rd é'
    assert Masker([secret])(encode(secret)).strip('"') == "<hidden>"


def test_a_secret_that_the_shell_traces_is_masked():
    assert Masker(["it's a secret"])(r"+ login 'it'\''s a secret'") == "+ login '<hidden>'"


@pytest.mark.parametrize("user", ["a", "ab", "abc"])
def test_a_secret_in_a_basic_authorization_header_is_masked(user):
    header = b64encode(f"{user}:0123456789abcdefghijklmn".encode()).decode()
    before, after = Masker(["0123456789abcdefghijklmn"])(header).split("<hidden>")
    assert len(before + after) <= 12


def test_masking_does_not_tell_whether_a_guess_at_the_next_letter_is_right():
    mask = Masker(["sk-proj-0123456789abcdef"])
    assert mask("Why: sk-proj-0") == mask("Why: sk-proj-7") == "Why: <hidden>"
    assert mask("The sk-proj-x key") == "The sk-proj-x key"
