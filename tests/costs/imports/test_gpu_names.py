import pytest

from costs.imports.gpu_names import skypilot_name


@pytest.mark.parametrize(
    ("written", "name"),
    [
        ("NVIDIA A100-SXM4-80GB", "A100-80GB"),
        ("NVIDIA A100 80GB PCIe", "A100-80GB"),
        ("a100_80gb", "A100-80GB"),
        ("NVIDIA A100-PCIE-40GB", "A100"),
        ("nvidia_h100_80gb_hbm3", "H100"),
        ("h100", "H100"),
        ("Tesla V100-SXM2-32GB", "V100-32GB"),
        ("Tesla V100-SXM2-16GB", "V100"),
        ("nvidia-tesla-t4", "T4"),
        ("NVIDIA L40S", "L40S"),
        ("NVIDIA RTX A6000", "A6000"),
        ("NVIDIA RTX 6000 Ada Generation", "RTX6000-Ada"),
        ("NVIDIA GeForce RTX 4090", "RTX4090"),
        ("AMD Instinct MI300X", "MI300X"),
    ],
)
def test_a_drivers_name_becomes_skypilots(written, name):
    assert skypilot_name(written) == name


@pytest.mark.parametrize(
    "written", ["a100_1g.5gb", "NVIDIA A100-SXM4-40GB MIG 3g.20gb", "a100+v100", "tpu-v4-8"]
)
def test_what_is_not_one_whole_known_gpu_keeps_its_name(written):
    assert skypilot_name(written) == written
