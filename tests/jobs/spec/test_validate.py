import os
import subprocess
import sys

from tests.support.needs import ROOT
from tests.support.specs import text_with


def validate(tmp_path, *names):
    no_stores = {"GPUPLATFORM_HOME": str(tmp_path / "home"), "PATH": os.environ["PATH"]}
    command = [sys.executable, ROOT / "manage.py", "validate", *names]
    return subprocess.run(command, cwd=tmp_path, env=no_stores, capture_output=True, text=True)


def test_a_spec_saved_on_windows_passes_with_no_database_and_no_policy(tmp_path):
    (tmp_path / "good.yaml").write_text(text_with("workdir: ."), encoding="utf-16", newline="\r\n")
    result = validate(tmp_path, "good.yaml")
    assert (result.returncode, result.stdout, result.stderr) == (0, "", "")


def test_every_problem_of_every_file_has_its_place(tmp_path):
    (tmp_path / "bad.yaml").write_text(text_with("num_nodes: many\nsetpu: x"))
    (tmp_path / "huge.yaml").write_text("#" * 5_000_000)
    result = validate(tmp_path, "bad.yaml", "huge.yaml", "missing.yaml")
    assert result.returncode == 1
    assert result.stdout.splitlines() == [
        "bad.yaml:4: num_nodes must be a whole number from 1 to 1000, not 'many'.",
        "bad.yaml:5: Unknown key 'setpu'. Did you mean 'setup'? Rename or remove it.",
        "huge.yaml:1: The text is over the limit of 256 KB. Make it shorter.",
        "missing.yaml:1: Cannot read the file: No such file or directory.",
    ]
