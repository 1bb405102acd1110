"""Two real schedulers, a real worker and a real SMTP server."""

import subprocess
import sys

import pytest

from gpuplatform.runtime.processes import CELERY
from tests.support.needs import ROOT
from tests.support.receivers import MailServer
from tests.support.stack import Stack, wait_until

pytestmark = [pytest.mark.slow, pytest.mark.thorough]

ORGANISATION = """
users: [{username: lead1, email: lead1@example.com}]
teams: [{name: search, cost_owners: [search/ranking], leads: [lead1]}]
"""
A_MONTH_AT_A_DOLLAR_AN_HOUR = """
from datetime import UTC, datetime, timedelta
from tests.costs.support import billed
start = datetime.now(UTC) - timedelta(days=30)
billed(None, CostOwner.objects.get(name="search/ranking"), f"{start:%Y-%m-%dT%H:%M}", 30 * 24, "1.00")
"""
LAST_ROUND = "SELECT beat_at FROM gpuplatform_heartbeat WHERE loop = 'costs.tasks.send_digests'"


def test_two_schedulers_send_one_digest(tmp_path):
    env = {"DJANGO_SETTINGS_MODULE": "tests.costs.digest.settings", "PYTHONPATH": str(ROOT)}
    log = tmp_path / "second.log"
    with (
        log.open("w") as output,
        MailServer() as mail,
        Stack(env | {"EMAIL_HOST": "127.0.0.1", "EMAIL_PORT": str(mail.port)}) as stack,
    ):
        arguments = [*CELERY, "beat", f"--schedule={tmp_path / 'schedule'}"]
        second = subprocess.Popen(
            [sys.executable, "-m", *arguments], env=stack.env | stack.settings, stderr=output
        )
        try:
            stack.apply(ORGANISATION)
            wait_until(lambda: "send_digests" in log.read_text(), "the second scheduler")
            stack.python(A_MONTH_AT_A_DOLLAR_AN_HOUR)
            wait_until(lambda: mail.messages, "the digest")
            rounds = set()
            wait_until(lambda: rounds.update(stack.sql(LAST_ROUND)) or len(rounds) > 4, "more rounds")
        finally:
            second.kill()
            second.wait()
        [digest] = mail.messages
        assert "Team search spent $168.00" in digest["Subject"]
        assert stack.sql("SELECT state FROM notifications_delivery") == [("delivered",)]
