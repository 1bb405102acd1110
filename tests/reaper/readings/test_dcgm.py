import pytest

from reaper.readings.dcgm import UTILISATION, PodOwner, frames_from


@pytest.mark.parametrize("label", ["Hostname", "hostname"])
def test_an_idle_namesake_on_another_host_does_not_dilute_a_busy_gpu(label):
    answer = [
        {"metric": {"pod": "train-head", "gpu": "0", label: host}, "values": [(30, use)]}
        for host, use in (("node-1", "8"), ("node-2", "0"))
    ]
    frames = frames_from([(UTILISATION, answer)], {"train": PodOwner(1, 0, 60, "H100")}, 0, 60)
    assert [frame.use for frame in frames] == [{"0": 8}, {"0": 0}]
