"""Chromium. A page that logs an error fails its test."""

import asyncio
import os

import pytest

from tests.support.needs import program

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
SELF_SIGNED = "--ignore-certificate-errors"  # A context's own option does not cover downloads.
PATIENCE_MS = 60_000


@pytest.fixture(scope="session")
def chromium():
    """One for each worker, and the event loop that drives it."""
    from playwright.sync_api import expect, sync_playwright  # Most runs need no browser.

    executable = os.environ.get("CHROMIUM") or program("chromium")
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        launched = playwright.chromium.launch(executable_path=executable, args=[*QUIET, SELF_SIGNED])
        loop = asyncio.get_running_loop()
        asyncio._set_running_loop(None)  # The test database may be made next.
        yield launched, loop


@pytest.fixture(scope="module")
def browser(chromium):
    # Playwright leaves its loop marked as running in this thread, which Django takes for async code.
    # Files that use no browser must not see it, or Django's check for that mistake would be off there too.
    browser, loop = chromium
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("DJANGO_ALLOW_ASYNC_UNSAFE", "1")
        asyncio._set_running_loop(loop)
        yield browser
        asyncio._set_running_loop(None)


@pytest.fixture
def page(browser):
    """A test that provokes an error on purpose removes it from `page.errors`."""
    with browser.new_context(viewport={"width": 1360, "height": 900}) as context:
        context.set_default_timeout(PATIENCE_MS)
        page = context.new_page()
        page.errors = []
        page.on("console", lambda message: message.type == "error" and page.errors.append(message.text))
        page.on("pageerror", lambda error: page.errors.append(str(error)))
        yield page
    assert page.errors == []


def sign_in(page, base_url, username, password):
    page.context.clear_cookies()
    page.goto(f"{base_url}/accounts/login/")
    page.fill("input[name=login]", username)
    page.fill("input[name=password]", password)
    page.press("input[name=password]", "Enter")
    page.wait_for_url(lambda url: "/accounts/login/" not in url)
