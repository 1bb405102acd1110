import os
from itertools import count

import pytest

from gpuplatform.core.problems import Refusal
from jobs.spec.uploads import MAX_BYTES, check_uploads, write_uploads


def test_names_become_relative_paths():
    names = ["./src//a.py", "src\\b.py", "~/c.py", "/data/d.py", "C:\\work\\e.py"]
    wanted = ["src/a.py", "src/b.py", "c.py", "data/d.py", "work/e.py"]
    assert list(check_uploads((name, b"") for name in names)) == wanted


@pytest.mark.parametrize(
    "names",
    [
        ["../a"],
        ["a\\..\\..\\b"],
        [""],
        ["a\0b"],
        ["é" * 200],
        ["a", "./a"],
        ["a", "a/b"],
        ["project/.git/config"],
        ["HEAD", "config", "objects/x", "refs/x"],
    ],
)
def test_names_that_cannot_be_written_safely_are_refused(names):
    with pytest.raises(Refusal) as refusal:
        check_uploads((name, b"") for name in names)
    assert refusal.value.problems[0].code == "invalid_upload"


@pytest.mark.parametrize("content", [b"", b"x" * (MAX_BYTES // 2)], ids=["many", "large"])
def test_reading_stops_at_the_limit(content):
    with pytest.raises(Refusal, match="20 MB and 1,000 files") as refusal:
        check_uploads((str(number), content) for number in count())
    assert refusal.value.status == 413


def test_scripts_are_written_executable(tmp_path):
    write_uploads({"bin/go": b"#!/bin/sh\n", "notes": b"text"}, tmp_path)
    assert [os.access(tmp_path / name, os.X_OK) for name in ("bin/go", "notes")] == [True, False]
