import pytest

from tests.real_pods.specs import ORGANISATION
from tests.support.follow import Followed, patiently

pytestmark = pytest.mark.skypilot

# Without a GPU, as Kueue's backstop would refuse its second Pod.
UNLABELLED = "name: early\nrun: sleep 3600\n"


def test_doctor_finds_only_the_missing_claim_on_a_server_with_sign_in(platform):
    def findings():
        return platform.manage("doctor", "skypilot", check=False).stdout.splitlines()

    assert {line.split()[0] for line in findings()} == {"ok"}, findings()
    platform.apply(ORGANISATION.replace("volume://hf-cache", "volume://misspelt"))
    try:
        (finding,) = (line for line in findings() if not line.startswith("ok"))
        assert "misspelt" in finding
    finally:
        platform.apply(ORGANISATION)


@pytest.mark.thorough
def test_a_job_that_warn_mode_let_through_recovers_after_the_switch(rig, platform, api):
    platform.apply("sky_launch: {mode: warn}")
    try:
        launched = rig.sky("jobs", "launch", "-y", "-d", "task.yaml", task=UNLABELLED)
        assert "it will be refused" in " ".join(launched.stdout.split())
        job = Followed.discovered(platform, api, "early")
        job.reaches("running")
    finally:
        platform.apply("sky_launch: {mode: enforce}")
    try:
        assert rig.sky("jobs", "launch", "-y", "-d", "task.yaml", task=UNLABELLED, check=False).returncode
        rig.kubectl("delete", "pod", *rig.pods("early"), "--grace-period=1")
        patiently(lambda: len(job.stretches()) == 2, "a second attempt")
    finally:
        job.cancel()
        job.reaches("cancelled")
