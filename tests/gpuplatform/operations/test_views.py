import pytest

from gpuplatform.core import hooks
from gpuplatform.core.findings import failed, ok
from gpuplatform.operations import views
from gpuplatform.operations.tasks import run_checks

URL = "/organisation/health/"


@pytest.fixture
def runs(monkeypatch):
    made = []

    def slow():
        made.append("slow")
        yield ok("It answers.")
        yield failed("Check `https://user:s3cret@example.com` <b>now</b>.")

    monkeypatch.setattr(hooks, "installed", lambda: [hooks.Hooks(checks={"slow": slow})])
    return made


def test_the_page_asks_a_worker_and_shows_the_worst_first(org, client, runs, monkeypatch):
    messages = []
    monkeypatch.setattr(views, "enqueue_on_commit", messages.append)
    client.force_login(org.admin)
    assert "A worker is checking slow" in client.get(URL).text
    assert (runs, messages) == ([], [run_checks.name])

    run_checks()
    run_checks()
    page = client.get(URL).text
    assert (runs, messages) == (["slow"], [run_checks.name])
    assert page.index("<code>https://[hidden]@example.com</code> &lt;b&gt;now") < page.index("It answers.")
    assert "hx-trigger" not in page

    assert "hx-trigger" in client.post(URL, follow=True).text
    run_checks()
    assert runs == ["slow", "slow"]
