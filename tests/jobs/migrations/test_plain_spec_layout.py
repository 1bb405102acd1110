from importlib import import_module

import pytest
import yaml
from cryptography.fernet import Fernet
from django.apps import apps
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from gpuplatform.formats.yamlfiles import load
from gpuplatform.formats.yamlnodes import plain
from jobs.models import Job
from jobs.spec.redaction import UNREADABLE
from jobs.states import State
from jobs.submit import submit, submit_again
from tests.support.fake_backend import launched, spec_text, work
from tests.support.organisation import api_as

migration = import_module("jobs.migrations.0004_plain_spec_layout")
N = "\xa0"


@pytest.mark.parametrize(
    ("text", "data"),
    [
        ("```yaml\na: 1\n```\n", {"a": "1"}),
        ("\n  ~~~\n  a: |\n    x\n  ~~~\n\n", {"a": "x\n"}),
        ("a: 1\n```", {"a": "1"}),
        ("```\na: |\n  ```\n  x\n  ```\n", {"a": "```\nx\n```\n"}),
        ("a:\n\tb: 1\n\tc:\n\t\td: 2\n", {"a": {"b": "1", "c": {"d": "2"}}}),
        ("a:\n    b: 1\n\tc: 2\n", {"a": {"b": "1", "c": "2"}}),
        ("a:\n  - x\n\t- y\n", {"a": ["x", "y"]}),
        ("a:\n\t- b: 1\n    c: 2\n", {"a": [{"b": "1", "c": "2"}]}),
        ("a:\n\t-\tb: 1\n\t\tc: 2\n", {"a": [{"b": "1", "c": "2"}]}),
        ("---\na:\n\u3000b: 1\n", {"a": {"b": "1"}}),
        ("a: |\n\tall:\n\t\tcc\tx.c\n\n\tdone\nb: 1\n", {"a": "all:\n\tcc\tx.c\n\ndone\n", "b": "1"}),
        ("a:\n\tmy key: |\n\t\tx\n\t\t\ty\n", {"a": {"my key": "x\n\ty\n"}}),
        (f"a:{N}1\n{N}\nb{N}:{N}x{N} # why\n", {"a": "1", "b": "x"}),
        (f"a: x {N}# why\n", {"a": "x"}),
        (f"a: {N}x{N}\n", {"a": "x"}),
        (f"a:\n{N} -{N}{{b:{N}1,{N}c:{N}[x,{N}'y{N}z']}}\n", {"a": [{"b": "1", "c": ["x", f"y{N}z"]}]}),
        (f"a:{N}|\n{N}{N}x\n{N}{N}  y\n", {"a": "x\n  y\n"}),
        (f"a:{N}|\n  x\n  {N}y:{N}z\n  {N}\nb: 1\n", {"a": f"x\n{N}y:{N}z\n{N}\n", "b": "1"}),
        (f'a:{N}"x\n  {N}b:{N}\ty{N}"\n', {"a": f"x {N}b:{N}\ty{N}"}),
        (f"a:{N}1\nb: echo x:{N}y\n  z:{N}'\n", {"a": "1", "b": f"echo x:{N}y z:{N}'"}),
        ("a: x\u200b\n\ufeffb: 2\n", {"a": "x", "b": "2"}),
    ],
)
def test_a_stored_layout_keeps_its_meaning(text, data):
    assert plain(load(migration.as_yaml(text)).root) == data


CLEAN = spec_text("make\tall\necho done", more="secrets:\n  TOKEN: very-secret\n")
PASTED = [
    f"```yaml\n{CLEAN}```\n",
    CLEAN.replace("\n  ", "\n\t").replace("\n", "\r\n"),
    CLEAN.replace("\n  ", f"\n{N}{N}").replace(": ", f":{N}"),
]


def stored(job, text):
    Job.objects.filter(pk=job.pk).update(spec_text=text)
    job.refresh_from_db()
    return job


def seen_by(client, user, job):
    """The job's page, the page that copies it, its API record and its log."""
    client.force_login(user)
    api = api_as(user)
    log = b"".join(api.get(f"/api/v1/jobs/{job.pk}/logs/").streaming_content).decode()
    pages = [client.get(job.get_absolute_url()), client.get(f"/jobs/new/?from={job.pk}")]
    assert [page.status_code for page in pages] == [200, 200]
    return "".join([*(page.text for page in pages), api.get(f"/api/v1/jobs/{job.pk}/").text, log])


@pytest.mark.parametrize("text", PASTED)
def test_a_queued_job_launches_opens_and_runs_again_with_its_secret_hidden(org, backend, client, text):
    job = stored(submit(CLEAN, org.engineer), text)
    migration.rewrite_specs(apps, None)
    work(job)
    task = backend.of(job).launch.task
    assert task["run"].endswith("make\tall\necho done\n")
    assert task["secrets"]["TOKEN"] == "very-secret"

    backend.of(job).start()
    backend.of(job).output = "token very-secret\n"
    work(job)
    seen = seen_by(client, org.teammate, job)
    assert "very-secret" not in seen
    assert "token <hidden>" in seen
    assert "echo done" in seen
    assert submit_again(job, org.engineer).state == State.QUEUED


def test_a_stored_spec_that_cannot_be_read_shows_no_secret(org, backend, client):
    job = stored(launched(org.engineer), PASTED[1])
    backend.of(job).start()
    backend.of(job).output = "token very-secret\n"
    work(job)
    seen = seen_by(client, org.teammate, job)
    assert "very-secret" not in seen
    assert UNREADABLE.strip() in seen


def test_sound_specs_and_those_under_a_lost_key_stay_as_they_are(org, settings):
    keys = settings.ENCRYPTION_KEYS
    settings.ENCRYPTION_KEYS = [lost := Fernet.generate_key().decode()]
    stored(submit(CLEAN, org.engineer), PASTED[0])
    settings.ENCRYPTION_KEYS = keys
    sound = CLEAN.replace("\n", "\r\n")
    submit(sound, org.engineer)
    migration.rewrite_specs(apps, None)
    settings.ENCRYPTION_KEYS = [*keys, lost]
    assert [job.spec_text for job in Job.objects.order_by("pk")] == [PASTED[0], sound]


TEXT = st.text(f"ab :#-'\"`\t{N}\u200b", max_size=8)
LEAVES = (
    st.sampled_from(["x", "a b", "H100:8", "[x,<gap>'y']", "{k:<gap>v}"])
    | TEXT.map(lambda text: "'" + text.replace("'", "''") + "'")
    | st.lists(TEXT, max_size=3).map(lambda lines: ("x", *lines))  # a block
)
TREES = st.recursive(
    LEAVES, lambda inner: st.lists(inner, min_size=1, max_size=3) | st.builds(dict, a=inner, b=inner)
)


def lines_of(tree, level, gap, depth=0):
    for key, value in tree.items() if isinstance(tree, dict) else ((None, item) for item in tree):
        start = level * depth + (f"{key}:" if key else "-")
        if isinstance(value, str):
            yield f"{start}{gap}{value.replace('<gap>', gap)}{gap}# note"
        elif isinstance(value, tuple):
            yield f"{start}{gap}|"
            yield from (level * (depth + 1) + line for line in value)
        else:
            yield start
            yield from lines_of(value, level, gap, depth + 1)


@settings(max_examples=400)
@given(
    TREES,
    st.sampled_from(["  ", "\t", N * 2, f"{N} ", "\u3000"]),
    st.sampled_from([" ", "\t", f"{N} ", "\u202f "]),
    st.booleans(),
)
def test_however_it_is_laid_out_it_reads_as_the_clean_text_does(tree, level, gap, fenced):
    clean = "".join(f"{line}\n" for line in lines_of({"top": tree, "last": "x"}, "  ", " "))
    pasted = "".join(f"{line}\n" for line in lines_of({"top": tree, "last": "x"}, level, gap))
    # A script that is indented with special spaces and holds more of them was never accepted.
    assume(not level.strip(" \t") or not {N, "\u200b"} & set(clean))
    text = f"```yaml\n{pasted}```\n" if fenced else pasted
    root = load(migration.as_yaml(text) or text).root
    assert plain(root) == yaml.load(clean, yaml.CBaseLoader)
    assert root.keys["last"].line == clean.count("\n") + fenced


@settings(max_examples=300)
@given(st.text(f" \n\t{N}\u200b:-[]{{}},&|'\"#a"))
def test_rewriting_moves_no_line_and_changes_only_blanks(text):
    def without_blanks(text):
        return text.translate(dict.fromkeys(map(ord, f" \t{N}\u200b")))

    assert without_blanks(migration.as_yaml(text) or text) == without_blanks(text)
