"""What a test needs from outside the project. Missing, it skips; in CI it fails."""

import os
import shutil
from pathlib import Path

import pytest

from gpuplatform.runtime.programs import DownloadFailed, from_conda_forge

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


def conda_programs(name, *specs):
    try:
        return from_conda_forge(name, *specs)
    except DownloadFailed as failure:
        unavailable(f"needs {name} from conda-forge: {failure}")


def kubernetes_programs():
    parts = [f"kubernetes-{part} 1.34.*" for part in ("server", "node", "client")]
    return conda_programs("kubernetes-node-1.34", *parts, "etcd", "coredns")
