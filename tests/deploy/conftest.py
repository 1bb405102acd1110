import os
import subprocess

import pytest

from tests.support.needs import conda_programs


@pytest.fixture(scope="session")
def helm(tmp_path_factory):
    """It knows no cluster, and none of this machine's settings."""
    program = conda_programs("helm", "kubernetes-helm") / "helm"
    env = {"HOME": str(tmp_path_factory.mktemp("helm")), "KUBECONFIG": os.devnull}

    def run(*words, values=""):
        command = [program, *words, "--values=-"]
        return subprocess.run(command, input=values, env=env, capture_output=True, text=True, timeout=120)

    return run
