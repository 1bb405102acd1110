import pytest

from tests.support.organisation import api_as, make_job


@pytest.mark.parametrize(
    ("words", "names"),
    [
        ("h100:1", ["one"]),
        ("H100:8 eng1", ["eight"]),
        ("h100", ["eight", "one"]),
        ("a10:0.5", ["half"]),
        ("h100:2", []),
        ("h100:" + "9" * 40, []),
    ],
)
def test_gpus_are_found_as_a_spec_writes_them(org, words, names):
    for name, accelerator, gpus in [("one", "H100", 1), ("eight", "H100", 8), ("half", "A10", "0.5")]:
        make_job(org.engineer, org.ranking, name=name, accelerator=accelerator, gpus=gpus)
    found = api_as(org.engineer).get("/api/v1/jobs/", {"q": words}).json()["results"]
    assert [job["name"] for job in found] == names
