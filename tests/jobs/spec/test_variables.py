import subprocess

import pytest

from jobs.spec.variables import MAX_VARIABLE_BYTES
from tests.support.specs import accepted, refused


def test_the_longest_variable_that_is_accepted_can_start_a_program():
    spec = accepted(f"envs:\n  A: {'x' * (MAX_VARIABLE_BYTES - 3)}")
    assert subprocess.run(["/bin/sh", "-c", "true"], env=spec.envs).returncode == 0


@pytest.mark.parametrize("block", ["envs", "secrets"])
@pytest.mark.parametrize("text", ["x" * (MAX_VARIABLE_BYTES - 2), "é" * 70_000], ids=["ascii", "accents"])
def test_a_longer_one_is_refused_on_its_line(block, text):
    problem = refused(f"{block}:\n  A: {text}")
    assert (problem.code, problem.line) == ("too_large", 5)
    assert "Attach it as a file" in problem.message
