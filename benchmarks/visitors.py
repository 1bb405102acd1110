"""People on a running stack's pages, and the memory that the stack takes."""

import re
import statistics
import time
from contextlib import suppress

import psutil
import requests

from tests.support.stack import Stack

_SIGN_IN = """
from django.test import Client
for user in User.objects.filter(username__in={usernames!r}).order_by("id"):
    client = Client()
    client.force_login(user)
    print(client.cookies["sessionid"].value)
"""


class Visitor:
    def __init__(self, url: str, session_id: str) -> None:
        self.url, self.cookies = url, {"sessionid": session_id}
        self.seconds: list[float] = []
        self.errors: list[str] = []

    def get(self, path: str, fragment: bool = False) -> str:
        began = time.perf_counter()
        try:
            headers = {"HX-Request": "true"} if fragment else {}
            reply = requests.get(
                self.url + path, cookies=self.cookies, headers=headers, timeout=30, allow_redirects=False
            )
        except requests.RequestException as error:
            self.errors.append(f"{path}: {error}")
            return ""
        self.seconds.append(time.perf_counter() - began)
        if reply.status_code not in (200, 204):
            self.errors.append(f"{path}: {reply.status_code}")
        return reply.text

    def open(self, path: str) -> list[str]:
        """Load a page and its fragments as a browser would. Returns those that it would go on polling."""
        polled = []
        for tag in re.findall(r"<[^<>]*\bhx-get=[^<>]*>", self.get(path)):
            address = re.findall(r'hx-get="([^"]*)"', tag)[0].replace("&amp;", "&")
            trigger = "".join(re.findall(r'hx-trigger="([^"]*)"', tag))
            if "load" in trigger:
                self.get(address, fragment=True)
            elif "every" in trigger:
                polled.append(address)
        return polled


def visitors(stack: Stack, usernames: list[str]) -> list[Visitor]:
    sessions = stack.python(_SIGN_IN.format(usernames=usernames)).split()
    return [Visitor(stack.url, session_id) for session_id in sessions]


def milliseconds(seconds: list[float], percentile: int) -> float:
    return 1000 * statistics.quantiles(seconds, n=100, method="inclusive")[percentile - 1]


def megabytes(stack: Stack) -> float:
    """Of `up` and all below it. Proportional set size counts a page that processes share once."""
    up, total = psutil.Process(stack.process.pid), 0
    for process in [up, *up.children(recursive=True)]:
        with suppress(psutil.NoSuchProcess):
            total += process.memory_full_info().pss
    return total / 1e6
