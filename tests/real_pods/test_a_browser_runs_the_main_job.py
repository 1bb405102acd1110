import pytest

from jobs.backends.skypilot.listings import launches_under_way
from jobs.backends.skypilot.server import Server
from tests.real_pods.specs import USD_PER_GPU_HOUR, task
from tests.support.follow import Followed
from tests.support.main_path import walk_the_main_path
from tests.support.organisation import PASSWORD
from tests.support.stack import wait_until

pytestmark = [pytest.mark.skypilot, pytest.mark.browser]

FILLS_THE_CACHES = """
setup: |
  set -e
  uv venv --quiet && uv pip install --quiet six
  mkdir -p "$HF_HOME/hub" && echo weights > "$HF_HOME/hub/model"
"""
FINDS_THEM_FULL = """
run: |
  until [ -s "$HF_HOME/hub/model" ]; do sleep 1; done
  echo "found $(cat "$HF_HOME/hub/model") and $(find "$UV_CACHE_DIR" -name six.py -printf %f)"
"""


def test_a_job_is_billed_and_the_next_finds_its_files_on_claims_that_began_as_roots(rig, platform, api, page):
    assert [(cache.owner(), list(cache.iterdir())) for cache in rig.caches] == [("root", [])] * 2
    second = Followed.submit(platform, api, task("second", FINDS_THEM_FULL))
    # With sign-in, a launch that is not seen under way would pass for an interrupted one, and be cancelled.
    server, name = Server(rig.endpoint, platform.env["SKYPILOT_SERVICE_ACCOUNT_TOKEN"]), second.ref.name
    wait_until(lambda: name in {each.name for each in launches_under_way(server)}, "its launch", timeout=300)
    platform.set_password("eng1", PASSWORD)
    walk_the_main_path(
        page,
        platform,
        login=("eng1", PASSWORD),
        cost_owner="search/ranking",
        usd_per_gpu_hour=USD_PER_GPU_HOUR,
        shared=rig.caches[1],
        seen_at="/mnt/huggingface-cache",
        gpu="H200",
        more=FILLS_THE_CACHES,
    )
    second.reaches("succeeded")
    assert "found weights and six.py" in second.whole_log()
    assert rig.pods() == {}
