import pytest
from hypothesis import given
from hypothesis import strategies as st
from sky.clouds import Kubernetes
from sky.skylet.constants import USER_ID_ENV_VAR
from sky.utils.common_utils import make_cluster_name_on_cloud

from jobs.volumes.claims import is_claim_of

NAMES = st.from_regex(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,30}[a-z]{0,30}", fullmatch=True)


@given(NAMES, st.sampled_from(["0a1b2c3d", "sa-0123456789abcdef"]))
def test_a_claim_that_skypilot_named_is_known_as_its_volumes(volume, user):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv(USER_ID_ENV_VAR, user)
        named = make_cluster_name_on_cloud(volume, Kubernetes.max_cluster_name_length())
    assert named.endswith(user)
    assert is_claim_of(f"{named}-9f8e7d", volume)
    assert not is_claim_of(f"{named}-9f8e7d", "_" + volume[1:])
