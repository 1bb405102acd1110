import io

import pytest
from cryptography.fernet import Fernet
from django.core.management import CommandError, call_command

from gpuplatform.notifications.models import Channel
from gpuplatform.operations import keys
from jobs.models import Job, Upload
from jobs.secrets.models import Secret, SecretUse
from jobs.sky_launch.install import policy_token
from jobs.sky_launch.seal import seal_of, sealed
from jobs.spec_templates.models import Template
from jobs.sweeps.models import Sweep
from reaper.models import PrometheusServer
from reaper.sampler.tokens import Token
from tests.support.kueue import call_body, post, task
from tests.support.organisation import make_job

NEW = Fernet.generate_key().decode()
FILES = [b"\0\xff", b"", b"third", b"fourth", b"fifth"]


@pytest.fixture
def stored(org):
    job = make_job(org.engineer, org.ranking, spec_text="run: é")
    make_job(org.engineer, org.ranking, spec_text="")
    Upload.objects.bulk_create(Upload(job=job, path="file", content=content) for content in FILES)
    Channel.objects.create(kind="webhook", url="http://127.0.0.1/hook", secret="whsec_x")
    PrometheusServer.objects.create(cluster=org.local, url="http://127.0.0.1/prometheus")
    secret = Secret.objects.create(name="TOKEN", value="é", user=org.engineer, set_by=org.engineer)
    SecretUse.objects.create(job=job, secret=secret, value=secret.value)
    Template.objects.create(team=org.search, name="train", spec="run: train")
    Sweep.objects.create(name="rates", user=org.engineer, spec_text="matrix: {LR: [1]}")
    assert all(everything().values()), "Give each encrypted field a value here."


def everything():
    return {
        str(column): list(column.model.objects.order_by("pk").values_list(column.name, flat=True))
        for column in keys.encrypted_columns()
    }


def rotate(*arguments):
    call_command("rotate_keys", *arguments, stdout=(out := io.StringIO()))
    return out.getvalue()


def test_after_a_rotation_the_new_key_alone_opens_every_field(stored, settings):
    before, old = everything(), settings.ENCRYPTION_KEYS
    settings.ENCRYPTION_KEYS = [NEW]
    assert "not in GPUPLATFORM_ENCRYPTION_KEYS" in keys.wrong_keys_fault()
    settings.ENCRYPTION_KEYS = [NEW, *old]
    assert "jobs.Upload.content: 5 rewritten, 0 already current" in rotate()
    settings.ENCRYPTION_KEYS = [NEW]
    assert everything() == before
    assert keys.wrong_keys_fault() is None
    assert "jobs.Job.spec_text: 0 rewritten, 1 already current" in rotate()


def test_a_value_saved_in_mid_rotation_is_kept(stored, settings, monkeypatch):
    settings.ENCRYPTION_KEYS = [NEW, *settings.ENCRYPTION_KEYS]

    def decrypt_while_someone_saves(token):
        Channel.objects.update(secret="newer")
        return decrypt(token)

    decrypt = keys.decrypt
    monkeypatch.setattr(keys, "decrypt", decrypt_while_someone_saves)
    keys.rotate(keys.EncryptedColumn(Channel, "secret", is_text=True))
    assert Channel.objects.get().secret == "newer"


def test_values_whose_key_is_missing_are_kept_unless_given_up(stored, org, settings):
    before, old = everything(), settings.ENCRYPTION_KEYS
    settings.ENCRYPTION_KEYS = [NEW]
    with pytest.raises(CommandError, match="Add it after the first"):
        rotate()
    settings.ENCRYPTION_KEYS = old
    assert everything() == before

    settings.ENCRYPTION_KEYS = [NEW]
    make_job(org.engineer, org.ranking, spec_text="readable")
    assert "5 discarded" in rotate("--discard-unreadable")
    assert [job.spec_text for job in Job.objects.order_by("id")] == ["", "", "readable"]
    assert keys.wrong_keys_fault() is None


def test_all_that_the_secret_key_signed_holds_while_it_is_listed_as_old(org, client, settings):
    client.force_login(org.engineer)
    sampler, sealed_task = Token(org.engineer.pk, "job").signed(), sealed(task())
    bearer, old = f"Bearer {policy_token()}", settings.SECRET_KEY

    def still_accepted():
        policy_call = post(call_body(task(), kind="validate"), Authorization=bearer)
        return [bool(Token.read(sampler)), bool(seal_of(sealed_task)), policy_call.status_code == 200]

    settings.SECRET_KEY, settings.SECRET_KEY_FALLBACKS = "the new key", [old]
    assert still_accepted() == [True] * 3
    assert client.get("/jobs/").status_code == 200
    assert f"Bearer {policy_token()}" != bearer
    settings.SECRET_KEY_FALLBACKS = []
    assert still_accepted() == [False] * 3
