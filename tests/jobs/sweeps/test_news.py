from datetime import timedelta

from django.utils import timezone

from gpuplatform.accounts.models import Organisation
from gpuplatform.notifications import channels
from gpuplatform.notifications.models import Channel
from jobs.limits.enforcement import enforce
from jobs.states import State
from jobs.sweeps.actions import run_failed_again, stop_all
from jobs.sweeps.news import announce_ended
from tests.jobs.sweeps.support import end, jobs_of, started
from tests.support.fake_backend import work


def inbox(user):
    announce_ended()
    return list(user.inbox.order_by("pk").values_list("notification__title", flat=True))


def test_people_hear_once_of_a_sweeps_end_and_webhooks_of_each_jobs(org, backend):
    Organisation.objects.update_or_create(id=1, defaults={"tier": "scale"})
    settings = {
        "team": org.search,
        "url": "https://hooks.invalid/a",
        "events": ["job.succeeded", "job.failed"],
    }
    webhook, slack = (
        channels.save(Channel(kind=kind), org.lead, **settings) for kind in ("webhook", "slack")
    )
    sweep = started(org.engineer, backend)
    end(backend, jobs_of(sweep)[:4])
    assert inbox(org.engineer) == []
    end(backend, jobs_of(sweep)[4:], State.FAILED)
    assert inbox(org.engineer) == ["The sweep train has ended: 2 failed, 4 succeeded"]
    assert (len(inbox(org.engineer)), webhook.deliveries.count(), slack.deliveries.count()) == (1, 6, 1)

    again = run_failed_again(sweep, org.engineer)
    work()
    end(backend, again)
    assert inbox(org.engineer)[1:] == ["The sweep train has ended: 6 succeeded"]


def test_its_owner_hears_why_another_stopped_it_and_nothing_of_their_own_stop(org, backend):
    stop_all(started(org.engineer, backend), org.engineer)
    stop_all(started(org.engineer, backend), org.lead, "Wrong data")
    work()
    assert inbox(org.engineer) == ["The sweep train has ended: 6 cancelled"]
    assert "Wrong data" in org.engineer.inbox.get().notification.body


def test_only_the_first_job_to_near_a_limit_says_so(org, backend):
    now = timezone.now()
    started(org.engineer, backend, at=now, more="max_duration: 10h")
    enforce(now + timedelta(hours=9, minutes=55))
    assert len(inbox(org.engineer)) == 1
