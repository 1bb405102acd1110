import pytest

from jobs.spec.translate import to_task
from tests.support.specs import accepted, refused


def test_both_forms_are_sent_with_their_variables_filled_in():
    spec = accepted("envs: {RUN: a}\nvolumes: {/all/: ckpt, ~/one: {name: ckpt, sub_path: runs/$RUN}}")
    assert to_task(spec, "train", None)["volumes"] == {
        "/all": "ckpt",
        "~/one": {"name": "ckpt", "sub_path": "runs/a"},
    }


@pytest.mark.parametrize(
    ("more", "words"),
    [
        ("volumes: {data: ckpt}", "Start it with /"),
        ("volumes: {/data: }", "one of your team's volumes"),
        ("volumes: {/data: a b}", "one of your team's volumes"),
        ("volumes: {/data: {sub_path: a}}", "names no volume"),
        ("volumes: {/data: {name: a, sub_path: a/../..}}", "a folder in the volume"),
        ("volumes: {/data: {name: a, host_path: /etc}}", "only `sky` takes it"),
        ("volumes: {/data: $NAME}", "$NAME is not in envs"),
        ("volumes: {/data: a}\nfile_mounts: {/data: s3://bucket}", "mounted twice"),
    ],
)
def test_a_bad_volume_is_refused_with_its_fix(more, words):
    assert words in refused(more).message
