"""What a test needs from outside the project. Missing, it skips; in CI it fails."""

import os
import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]


def unavailable(reason):
    if os.environ.get("CI"):
        pytest.fail(f"CI may skip nothing: {reason}")
    pytest.skip(reason, allow_module_level=True)


def shared_data(*parts):
    path = ROOT.parent.joinpath("shared", "data", *parts)
    if not path.exists():
        unavailable(f"needs ../shared/data/{'/'.join(parts)}")
    return path


def program(name):
    return shutil.which(name) or unavailable(f"needs {name} on PATH")
