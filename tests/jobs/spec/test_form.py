import pytest

from gpuplatform.core.problems import Refusal
from gpuplatform.formats import yamlfiles
from jobs.spec.form import Change, apply_change, form_values
from tests.support.specs import text_with


def values_of(text):
    return form_values(yamlfiles.load(text).root)


@pytest.mark.parametrize(
    ("more", "path"),
    [
        ("workdir:\n  url: https://example.com/a.git\n  ref: main", ["workdir"]),
        ("file_mounts:\n  /data: {source: s3://bucket, mode: COPY}", ["file_mounts", "/data"]),
        ("setup: [a, b]", ["setup"]),
    ],
)
def test_the_form_never_turns_a_structure_into_text(more, path):
    with pytest.raises(Refusal, match="Change it in the YAML"):
        apply_change(text_with(more), Change(path, "{url: https://example.com/a.git, ref: mai}"))


def test_a_git_workdir_is_shown_and_read_only():
    values = values_of(text_with("workdir: {url: https://example.com/a.git}"))
    assert (values["workdir"], values["read_only"]) == ("{url: https://example.com/a.git}", ["workdir"])


@pytest.mark.parametrize("key", ["any_of", "ordered"])
def test_the_form_shows_what_the_alternatives_make_of_a_field(key):
    alternatives = "[{gpus: A100, infra: aws}, {accelerators: L4:2}]"
    text = text_with(resources=f"{{accelerators: H100, cpus: 4, {key}: {alternatives}}}")
    values = values_of(text)
    assert (values["resources.accelerators"], values["cloud"]) == ("A100 or L4:2", "aws or default")
    assert values["read_only"] == ["cloud", "resources.accelerators"]
    with pytest.raises(Refusal, match="Change it in the YAML"):
        apply_change(text, Change(["resources", "accelerators"], "T4"))
    assert values_of(apply_change(text, Change(["resources", "cpus"], "8")))["resources.cpus"] == "8"
