from datetime import timedelta

import pytest
from cryptography.fernet import Fernet
from django.core.management import call_command
from django.utils import timezone

from gpuplatform.accounts.models import AuditEvent
from jobs.backends.base import LaunchRefused, LogBatch, NotSent
from jobs.logs import store
from jobs.logs.writer import Writer
from jobs.models import Job, Log
from jobs.secrets import changes, tasks, uses
from jobs.secrets.models import Secret, SecretUse
from jobs.states import State
from jobs.submit import submit, submit_again
from jobs.workers import dispatch
from tests.support.fake_backend import launched, spec_text, work
from tests.support.organisation import api_as

OLD, NEW = "first-value-0123456789", "second-value-0123456789"
TAKES = "secrets: {TOKEN: null}"


@pytest.fixture
def secret(org):
    return changes.add("TOKEN", OLD, org.search, org.lead)


@pytest.fixture
def job(org, backend, secret):
    return launched(org.engineer, more=TAKES)


def log_after(job, backend, output):
    backend.of(job).output = output
    backend.of(job).end()
    work(job)
    return "".join(store.whole(job)).replace("(train) ", "")


def send_again(job, backend):
    """As when a job moves to another site."""
    del backend.jobs[job.remote_name]
    Job.objects.filter(pk=job.pk).update(state=State.QUEUED, remote_id="", leased_until=None)
    work(job)


def audited_uses():
    events = AuditEvent.objects.filter(action="secret.use").order_by("id")
    return [(event.actor.username, event.target, event.detail["job"]) for event in events]


@pytest.mark.parametrize("change", [changes.delete, lambda secret, by: changes.replace(secret, NEW, by)])
def test_the_value_that_a_job_has_stays_masked_when_the_secret_changes(org, backend, secret, job, change):
    change(secret, org.lead)
    assert log_after(job, backend, f"token {OLD}\n") == "token <hidden>\n"


def test_a_copy_under_way_masks_the_values_of_both_launches(org, backend, secret, job):
    writer = Writer(Log.objects.get(job=job))
    writer.add(LogBatch(f"{OLD}\n", "1"))
    changes.replace(secret, NEW, org.lead)
    send_again(job, backend)
    assert backend.of(job).launch.task["secrets"]["TOKEN"] == NEW
    writer.add(LogBatch(f"{OLD} {NEW}\n", "2"))
    writer.save()
    assert "".join(store.whole(job)) == "(train) <hidden>\n(train) <hidden> <hidden>\n"
    assert audited_uses() == [("eng1", "TOKEN of team search", job.pk)] * 2


def test_a_value_of_several_lines_arrives_whole_and_each_line_is_masked(org, backend, secret):
    key = "-----BEGIN KEY-----\nbGluZSBvbmU=\nbGluZSB0d28=\n-----END KEY-----\n"
    changes.replace(secret, key, org.lead)
    job = launched(org.engineer, more=TAKES)
    assert backend.of(job).launch.task["secrets"]["TOKEN"] == key
    assert log_after(job, backend, "rank 0: bGluZSB0d28=\n") == "rank 0: <hidden>\n"


def test_a_launch_that_is_tried_again_is_audited_once(org, backend, secret, monkeypatch):
    def not_sent(launch):
        raise NotSent("It is down.")

    job = submit(spec_text(more=TAKES), org.engineer)
    assert audited_uses() == []
    with monkeypatch.context() as patch:
        patch.setattr(backend, "launch", not_sent)
        work(job)
    Job.objects.update(leased_until=None)
    work(job)
    assert job.state == State.PROVISIONING
    assert audited_uses() == [("eng1", "TOKEN of team search", job.pk)]


def test_a_backends_refusal_is_masked(org, backend, secret, monkeypatch):
    def refuse(launch):
        raise LaunchRefused(f"{OLD} is not allowed.")

    monkeypatch.setattr(backend, "launch", refuse)
    assert launched(org.engineer, more=TAKES).detail == "<hidden> is not allowed."


def test_a_job_is_not_sent_if_its_secret_goes_after_the_policies_ran(org, backend, secret, monkeypatch):
    monkeypatch.setattr(dispatch, "_write_uploads", lambda *args: changes.delete(secret, org.lead))
    job = launched(org.engineer, more=TAKES)
    assert (job.state, backend.launches) == (State.QUEUED, [])
    assert job.detail == "The secret TOKEN was deleted just before the launch."


def test_a_job_that_a_restored_backup_holds_as_queued_is_masked_too(backend, job):
    SecretUse.objects.all().delete()
    Job.objects.update(state=State.QUEUED, remote_id="", leased_until=None)
    work(job)
    assert len(backend.launches) == 1
    assert log_after(job, backend, f"{OLD}\n") == "<hidden>\n"


def test_a_later_launch_that_a_restored_backup_lacks_has_its_new_value_masked(org, backend, secret, job):
    changes.replace(secret, NEW, org.lead)
    send_again(job, backend)
    SecretUse.objects.order_by("id").last().delete()
    Job.objects.update(state=State.QUEUED, remote_id="", leased_until=None)
    work(job)
    assert len(backend.launches) == 2
    assert log_after(job, backend, f"{OLD} {NEW}\n") == "<hidden> <hidden>\n"


def test_running_again_takes_todays_value(org, backend, secret, job):
    changes.replace(secret, NEW, org.lead)
    again = submit_again(job, org.engineer)
    work(again)
    assert backend.of(again).launch.task["secrets"]["TOKEN"] == NEW


def test_each_job_of_a_sweep_takes_the_secret_and_masks_it(org, backend, secret):
    spec = spec_text(more=f"{TAKES}\nenvs: {{LR: null}}\nmatrix: {{LR: [1, 2]}}")
    assert api_as(org.engineer).post("/api/v1/sweeps/", {"spec": spec}).status_code == 201
    work()
    sent = sorted((each.task["secrets"]["LR"], each.task["secrets"]["TOKEN"]) for each in backend.launches)
    assert sent == [("1", OLD), ("2", OLD)]
    assert [job.mask(OLD) for job in Job.objects.all()] == ["<hidden>"] * 2


def test_a_teammates_copy_never_takes_the_first_submitters_own(client, org, backend):
    changes.add("TOKEN", OLD, None, org.engineer)
    job = launched(org.engineer, more=TAKES)
    client.force_login(org.teammate)
    page = client.get(f"/jobs/new/?from={job.pk}")
    assert [problem["code"] for problem in page.context["state"]["problems"]] == ["secret_missing"]
    assert "/secrets/new/?name=TOKEN" in page.context["state"]["review"]
    assert OLD not in page.text


def test_a_jobs_copy_of_a_value_goes_once_nothing_more_can_be_printed(backend, job):
    def is_kept():
        uses.forget_values(later)
        return SecretUse.objects.get().value == OLD

    later = timezone.now() + timedelta(days=2)
    assert is_kept()
    log_after(job, backend, "")
    Log.objects.update(complete=False)
    assert is_kept()
    Log.objects.update(complete=True)
    Job.objects.update(sought_until=later + timedelta(days=1))
    assert is_kept()
    Job.objects.update(sought_until=None)
    assert not is_kept()


def test_a_deactivated_users_own_secrets_go_after_their_last_job(org, backend):
    def kept():
        tasks.forget_values()
        return {str(secret) for secret in Secret.objects.all()}

    own = str(changes.add("TOKEN", OLD, None, org.lead))
    others = {
        str(changes.add("TOKEN", NEW, *owner)) for owner in [(org.search, org.lead), (None, org.teammate)]
    }
    job = launched(org.lead, more=TAKES)
    org.lead.is_active = False
    org.lead.save()
    assert kept() == {own, *others}
    log_after(job, backend, "")
    assert kept() == others
    assert AuditEvent.objects.get(action="secret.delete").actor is None
    assert Job.objects.get().mask(OLD) == "<hidden>"


def test_key_rotation_covers_secrets_and_the_values_that_jobs_have(settings, job):
    new_key = Fernet.generate_key().decode()
    settings.ENCRYPTION_KEYS = [new_key, *settings.ENCRYPTION_KEYS]
    call_command("rotate_keys")
    settings.ENCRYPTION_KEYS = [new_key]
    assert Secret.objects.get().value == OLD
    assert Job.objects.get().mask(OLD) == "<hidden>"


def log_answers(org, job):
    users = (org.engineer, org.teammate, org.admin)
    return [api_as(user).get(f"/api/v1/jobs/{job.pk}/logs/").status_code for user in users]


def test_a_log_is_left_to_its_submitter_if_only_the_key_of_its_secret_is_lost(org, settings, backend, job):
    spec, settings.ENCRYPTION_KEYS = job.spec_text, [Fernet.generate_key().decode()]
    Job.objects.update(spec_text=spec)  # as any change to the job did while both keys were listed
    call_command("rotate_keys", "--discard-unreadable")
    assert Job.objects.get().spec_text == spec
    assert log_after(job, backend, f"{OLD}\n") == f"{OLD}\n"
    uses.forget_values(timezone.now() + timedelta(days=2))
    assert log_answers(org, job) == [200, 403, 403]


def test_a_log_stays_the_teams_when_its_values_are_erased(org, backend, job):
    log_after(job, backend, f"{OLD}\n")
    uses.forget_values(timezone.now() + timedelta(days=2))
    assert log_answers(org, job) == [200, 200, 200]
