import pytest

from gpuplatform.accounts.models import AuditEvent
from jobs.models import Job
from jobs.submit import submit
from tests.support.fake_backend import spec_text

VARIABLES = """\
workdir: .
envs: {MODEL: llama, CLIENT: private-name, DB_PASSWORD: short1, API_KEY: abcdef123456, COPY: hunter2}
secrets: {HF_TOKEN: hunter2}
"""
PRIVATE = ("private-name", "short1", "abcdef123456", "hunter2")


@pytest.fixture
def job(org):
    return submit(spec_text(more=VARIABLES), org.engineer, {"train.py": b"code"})


def share(client, job, **chosen):
    client.force_login(job.user)
    return client.post(f"/jobs/{job.pk}/share/", chosen)


def seen_by(client, user, job):
    client.force_login(user)
    return [client.get(url).text for url in (job.get_absolute_url(), f"/jobs/new/?from={job.pk}")]


def test_only_the_team_sees_a_value_and_only_while_it_is_shared(client, org, job):
    assert not any("llama" in page for page in seen_by(client, org.teammate, job))
    share(client, job, variables=["MODEL"])
    for page in seen_by(client, org.teammate, job):
        assert "MODEL: llama" in page
        assert [value for value in PRIVATE if value in page] == []
    assert not any("llama" in page for page in seen_by(client, org.admin, job))
    assert AuditEvent.objects.get(action="job.share").detail == {"variables": ["MODEL"], "files": False}
    share(client, job)
    assert not any("llama" in page for page in seen_by(client, org.teammate, job))


@pytest.mark.parametrize("name", ["HF_TOKEN", "API_KEY", "DB_PASSWORD", "COPY"])
def test_a_secret_cannot_be_chosen(client, job, name):
    assert "variables" in share(client, job, variables=[name]).context["form"].errors


@pytest.mark.parametrize(("chosen", "status"), [({"uploads": "on"}, 302), ({"variables": ["MODEL"]}, 400)])
def test_a_copy_has_the_files_only_if_they_are_shared(client, org, job, chosen, status):
    share(client, job, **chosen)
    client.force_login(org.teammate)
    copy = {"spec": spec_text(more="workdir: .\n"), "kept": '["train.py"]'}
    assert client.post(f"/jobs/new/?from={job.pk}", copy).status_code == status
    copied = [upload.path for each in Job.objects.filter(user=org.teammate) for upload in each.uploads.all()]
    assert copied == (["train.py"] if "uploads" in chosen else [])
