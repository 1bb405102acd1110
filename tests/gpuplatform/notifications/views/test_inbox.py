from gpuplatform.notifications.models import Delivery
from tests.gpuplatform.notifications.support import tell
from tests.support.receivers import deliver


def badge(count):
    return f'Inbox <span class="badge info">{count}</span>'


def test_the_navigation_counts_what_is_unread_until_it_is_opened(org, client):
    client.force_login(org.engineer)
    for title in ("first", "<b>second</b>"):
        tell(org.engineer, org.teammate, title=title)
    first, second = org.engineer.inbox.order_by("id")
    assert "&lt;b&gt;second" in client.get("/inbox/").text
    assert badge(2) in client.get("/jobs/").text

    assert client.post(f"/inbox/{first.pk}/open/").url == "/jobs/"
    assert [item.pk for item in client.get("/inbox/?show=unread").context["page"]] == [second.pk]
    assert client.post(f"/inbox/{org.teammate.inbox.first().pk}/open/").status_code == 404

    tell(org.engineer, title="arrived after the page was drawn")
    client.post(f"/inbox/{second.pk}/read/")
    assert badge(1) in client.get("/jobs/").text
    assert org.teammate.inbox.filter(read_at=None).count() == 2


def test_job_ends_and_failures_reach_email_only_when_asked_for(org, client, mail_server):
    def mailed():
        mail_server.messages.clear()
        for kind in (
            "budget.threshold_reached",
            "reaper.warned",
            "job.failed",
            "job.succeeded",
            "job.expiring",
        ):
            tell(org.engineer, kind=kind, title=kind)
        deliver()
        return [mail["Subject"].split()[1] for mail in mail_server.messages]

    assert mailed() == ["budget.threshold_reached", "reaper.warned", "job.expiring"]
    client.force_login(org.engineer)
    assert client.post("/inbox/email/", {"topics": ["failed"]}, follow=True).text.count(" checked") == 1
    assert mailed() == ["job.failed"]
    assert org.engineer.inbox.count() == 10


def test_with_no_mail_server_nothing_waits_to_be_mailed(org):
    tell(org.engineer)
    assert (org.engineer.inbox.count(), Delivery.objects.count()) == (1, 0)


def test_an_item_about_a_job_has_its_number(org, client):
    tell(org.engineer, title="train failed", job_id=12345)
    client.force_login(org.engineer)
    assert "Job 12345" in client.get("/inbox/").text
