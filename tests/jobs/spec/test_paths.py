"""A spec that names a file of the server gets none of it."""

import os
import subprocess
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from jobs.spec.parse import parse_spec
from jobs.spec.translate import to_task
from jobs.spec.uploads import arranged, write_uploads
from tests.support.loopback import serving
from tests.support.needs import program
from tests.support.specs import accepted, refused, text_with

ROOT = Path("/uploads")
PLACES = [
    "workdir: '{}'",
    "file_mounts: {{/data: '{}'}}",
    "file_mounts: {{/data: {{name: my-bucket, source: '{}', mode: COPY}}}}",
    "file_mounts: {{/data: {{name: my-bucket, source: ['{}']}}}}",
    "workdir: {{url: '{}'}}",
]


@pytest.fixture
def private(tmp_path, monkeypatch):
    """A folder of the server, which is also in its home and beside its working directory."""
    for name in ("private", "cwd"):
        (tmp_path / name).mkdir()
    (tmp_path / "private/key").write_text("the server's")
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.chdir(tmp_path / "cwd")
    return tmp_path / "private"


@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize("through", [None, "envs", "secrets"])
def test_a_path_of_the_server_is_refused(private, place, through):
    for path in (private, "../private", "~/private", "src/../../private", f"file://{private}", f"/{private}"):
        more = f"{place.format('${P}')}\n{through}: {{P: '{path}'}}" if through else place.format(path)
        assert refused(more, uploads=["src/train.py"]).line == 4


def test_the_same_path_gives_the_submitters_own_file_once_it_is_attached(private, tmp_path):
    write_uploads({"key": b"the submitter's"}, tmp_path / "uploads")
    spec = accepted(f"file_mounts: {{/data/key: {private}/key}}", uploads=["key"])
    source = to_task(spec, "x", tmp_path / "uploads")["file_mounts"]["/data/key"]
    assert Path(source).read_text() == "the submitter's"


@pytest.mark.parametrize(
    "more",
    [
        "workdir: $HOME",
        "workdir: $A\nenvs: {A: $B, B: /srv}",
        "workdir: ${A}B\nenvs: {A: $, B: /srv}",
        """file_mounts: {/a: s3://b/$A}\nenvs: {A: 'x", "/b": "/srv'}""",
        """file_mounts: {/a$A: s3://b}\nenvs: {A: '": "/srv", "/b'}""",
        """file_mounts: {/a: {name: $A}}\nenvs: {A: 'abc", "source": "/srv'}""",
        "file_mounts: {/a: {name: abc, store: volume}}",
        "file_mounts: {/a: 's3:///srv'}",
        "file_mounts: {/a: 'x/://../../../srv'}",
        "file_mounts: {/a/../../b: s3://b}",
        "file_mounts_mapping: {/a: /srv}",
        "workdir: {url: 'git@git.example.com:a/b.git'}",
        "workdir: {url: 'https://git.example.com/a', ref: --upload-pack=x}",
    ],
)
def test_nothing_is_left_for_skypilot_to_expand_or_fetch_on_the_server(more):
    assert refused(more).line == 4


PIECES = st.sampled_from(
    ["/", "..", ".", "~", "~root", "src", "\\", "$P", "${P}", "$", "P", "C:", "://", " "]
)


@settings(max_examples=500)
@given(st.lists(PIECES, max_size=6).map("".join), st.lists(PIECES, max_size=4).map("".join), st.booleans())
def test_every_local_source_of_a_task_lies_among_the_uploads(path, value, checked):
    text = text_with(f"workdir: '{path}'\nfile_mounts: {{/a: '{path}'}}\nenvs: {{P: '{value}'}}")
    if spec := parse_spec(text, ["src/a"] if checked else None).spec:
        task = to_task(spec, "x", ROOT)
        for source in (task["workdir"], task["file_mounts"]["/a"]):
            assert Path(os.path.normpath(source)).is_relative_to(ROOT)
            assert "$" not in source


def test_a_path_finds_the_upload_that_it_ends_with():
    more = "workdir: .\nfile_mounts: {/a: ~/data/a.csv, /b: ./src/, /c: s3://b/$V}\nenvs: {V: v2}"
    task = to_task(accepted(more, uploads=["a.csv", "src/b.py"]), "x", ROOT)
    assert task["workdir"] == "/uploads"
    assert task["file_mounts"] == {"/a": "/uploads/a.csv", "/b": "/uploads/src", "/c": "s3://b/v2"}


def test_one_upload_does_not_stand_for_two_files():
    problem = refused("file_mounts: {/a: a/config.json, /b: b/config.json}", uploads=["config.json"])
    assert (problem.code, problem.field) == ("missing_upload", "file_mounts./b")
    assert "Attach it" in problem.message


def test_for_sky_launch_paths_are_left_alone():
    assert to_task(accepted("workdir: ~/project"), "x", None)["workdir"] == "~/project"


def test_a_git_workdir_is_fetched_by_the_job_and_not_by_the_server(tmp_path):
    git = [program("git"), "-c", "user.name=eng1", "-c", "user.email=eng1@example.com"]
    origin, job = tmp_path / "origin", tmp_path / "job"
    origin.mkdir()
    job.mkdir()
    (origin / "train.py").write_text("from the repository")
    for command in ("init -qb trunk", "add .", "commit -qm first"):
        subprocess.run([*git, *command.split()], cwd=origin, check=True)

    class GitOverHttp(SimpleHTTPRequestHandler):
        def do_GET(self):
            self.reply("advertisement", ["--advertise-refs"], b"", b"001e# service=git-upload-pack\n0000")

        def do_POST(self):
            self.reply("result", [], self.rfile.read(int(self.headers["Content-Length"])), b"")

        def reply(self, kind, options, request, preamble):
            command = [*git, "upload-pack", "--stateless-rpc", *options, origin]
            self.send_response(200)
            self.send_header("Content-Type", f"application/x-git-upload-pack-{kind}")
            self.end_headers()
            self.wfile.write(preamble + subprocess.run(command, input=request, capture_output=True).stdout)

    with serving(ThreadingHTTPServer(("127.0.0.1", 0), GitOverHttp)) as server:
        url = f"http://127.0.0.1:{server.server_port}/origin"
        task = to_task(accepted(f"workdir: {{url: '{url}', ref: trunk}}\nsetup: cat train.py"), "x", ROOT)
        environment = {"PATH": os.environ["PATH"], "HOME": str(tmp_path)}
        setup = subprocess.run(["bash", "-c", task["setup"]], cwd=job, env=environment, capture_output=True)
    assert "workdir" not in task
    assert setup.stdout == b"from the repository", setup.stderr


def test_with_no_workdir_the_files_that_no_mount_names_are_the_working_folder(tmp_path):
    files = dict.fromkeys(["train.py", "lib/util.py", "key.json", "workdir/a.csv"], b"")
    spec = accepted("file_mounts: {/key: ~/key.json, /data: workdir}", uploads=files)
    write_uploads(arranged(files, spec), tmp_path)
    task = to_task(spec, "x", tmp_path)
    workdir = Path(task["workdir"])
    assert {str(path.relative_to(workdir)) for path in workdir.rglob("*.*")} == {"train.py", "lib/util.py"}
    assert Path(task["file_mounts"]["/key"]).is_file()
    assert Path(task["file_mounts"]["/data"], "a.csv").is_file()


def test_files_that_are_all_named_make_no_working_folder_and_a_written_one_stays():
    assert accepted("file_mounts: {/all: .}", uploads=["a", "b/c"]).workdir is None
    assert accepted("workdir: b", uploads=["a", "b/c"]).workdir == "b"
    assert refused("file_mounts: {~/sky_workdir: b}", uploads=["a", "b/c"]).code == "conflict"
