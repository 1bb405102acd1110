import os
import subprocess

import pytest

from gpuplatform.runtime.programs import DownloadFailed, from_conda_forge
from tests.support.needs import unavailable


@pytest.fixture(scope="session")
def helm(tmp_path_factory):
    """It knows no cluster, and none of this machine's settings."""
    try:
        program = from_conda_forge("helm", "kubernetes-helm") / "helm"
    except DownloadFailed as failure:
        unavailable(f"needs Helm from conda-forge: {failure}")
    env = {"HOME": str(tmp_path_factory.mktemp("helm")), "KUBECONFIG": os.devnull}

    def run(*words, values=""):
        command = [program, *words, "--values=-"]
        return subprocess.run(command, input=values, env=env, capture_output=True, text=True, timeout=120)

    return run
