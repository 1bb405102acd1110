import pytest
from hypothesis import given
from hypothesis import strategies as st

from reaper.sampler.nvidia_smi import parse, why_empty

TWO_RUNS = """\
0, GPU-aaaa, 100, 350.00, 700.00
1, GPU-bbbb, 0, 70.00, 700.00
0, GPU-aaaa, 50, 350.00, 700.00
1, GPU-bbbb, 1, 70.00, 700.00
"""


def test_runs_are_averaged_by_gpu():
    report = parse(TWO_RUNS)
    assert (report.use, report.power) == ({"0": 75, "1": 0.5}, {"0": 50, "1": 10})


@pytest.mark.parametrize(
    "missing",
    ["[N/A]", "N/A", "[Not Supported]", "[Unknown Error]", "[GPU requires reset]", "", "nan", "101"],
)
def test_a_missing_utilisation_is_left_out_and_is_not_zero(missing):
    assert parse(f"0, GPU-a, {missing}, 60.1, 700.00\n1, GPU-b, 7, 60.1, 700.00").use == {"1": 7}


def test_a_missing_power_keeps_the_utilisation():
    report = parse("0, GPU-a, 40, [N/A], [N/A]\n1, GPU-b, 40, 50.0, 0.00")
    assert (report.use, report.power) == ({"0": 40, "1": 40}, {})


def test_a_header_units_and_the_drivers_complaints_do_no_harm():
    output = (
        "index, uuid, utilization.gpu [%], power.draw [W], power.limit [W]\r\n"
        "Unable to determine the device handle for GPU0000:3B:00.0: Unknown Error\r\n"
        "0, GPU-a, 35 %, 125.00 W, 250.00 W\r\n"
    )
    assert (parse(output).use, parse(output).power) == ({"0": 35}, {"0": 50})


@pytest.mark.parametrize("visible", ["1", "GPU-bbbb", "1,5"])
def test_the_neighbours_gpus_are_left_out(visible):
    assert parse(TWO_RUNS, visible).use == {"1": 0.5}


def test_memory_is_the_peak_and_a_missing_one_keeps_the_utilisation():
    report = parse(
        "0, GPU-a, 40, 70, 700, 120000, 143771\n0, GPU-a, 40 %, 70 W, 700 W, 500 MiB, 143771 MiB\n"
        "1, GPU-b, 7, 70, 700, [Insufficient Permissions], [N/A]\n"
    )
    assert report.use == {"0": 40, "1": 7}
    assert (report.peak_memory_mib, report.memory_size_mib) == ({"0": 120_000}, {"0": 143_771})


def test_an_empty_report_is_explained():
    assert "no nvidia-smi" in why_empty(
        "timeout: failed to run command 'nvidia-smi': No such file or directory"
    )
    assert "MIG" in why_empty("0, GPU-a, [N/A], 60.1, 700.00")


@given(st.text("0123456789, .\n-eN/A[]%٣"))
def test_any_output_gives_percentages(output):
    assert all(0 <= use <= 100 for use in parse(output).use.values())
