from types import SimpleNamespace

import pytest

from tests.gpuplatform.operations.test_doctor import doctor

MB = 10**6


@pytest.fixture
def set_disk(monkeypatch):
    def set_disk(free, total):
        monkeypatch.setattr("shutil.disk_usage", lambda _: SimpleNamespace(free=free * MB, total=total * MB))

    return set_disk


@pytest.mark.parametrize(
    ("free", "total", "status"),
    [(0, 500, "FAILED"), (300, 500, "ok"), (1500, 100_000, "warning"), (20_000, 4_000_000, "ok")],
)
def test_doctor_says_how_much_is_free(org, set_disk, free, total, status):
    set_disk(free, total)
    (line,) = doctor("disk")
    assert line.startswith(f"{status} disk The disk of ")
    assert f"has {free:,} MB free." in line


def test_with_no_home_there_is_no_disk_to_check(settings, tmp_path):
    settings.GPUPLATFORM_HOME = tmp_path / "none"
    assert doctor("disk")[0].startswith("off disk")


def test_every_page_warns_until_there_is_room(org, client, set_disk):
    def page_of(user):
        client.force_login(user)
        return client.get("/jobs/").text

    set_disk(free=40, total=500)
    assert "disk is almost full. Tell an admin." in page_of(org.engineer)
    assert "has 40 MB free" in page_of(org.admin)
    set_disk(free=400, total=500)
    assert "MB free" not in page_of(org.admin)
