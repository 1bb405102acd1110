import pytest

from jobs.spec.infra import Infra


@pytest.mark.parametrize(
    ("text", "expected", "written_back"),
    [
        ("aws", Infra("aws"), "aws"),
        ("aws/*/us-east-1a", Infra("aws", None, "us-east-1a"), "aws/*/us-east-1a"),
        ("*/us-east-1/*", Infra(None, "us-east-1"), "*/us-east-1"),
        ("slurm/lab/gpu", Infra("slurm", "lab", "gpu"), "slurm/lab/gpu"),
        ("Kubernetes/arn:cluster/prod", Infra("k8s", "arn:cluster/prod"), "k8s/arn:cluster/prod"),
        ("*", Infra(), ""),
    ],
)
def test_infra_is_read_into_its_pinned_parts_and_written_back(text, expected, written_back):
    assert Infra.parse(text) == expected
    assert str(expected) == written_back
