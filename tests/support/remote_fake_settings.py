"""A real stack's settings, with the remote fake where the local runner would be."""

from gpuplatform.settings import *  # noqa: F403
from gpuplatform.settings import JOB_BACKENDS

JOB_BACKENDS["local"] = "tests.support.remote_fake.RemoteFakeBackend"
