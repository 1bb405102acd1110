"""Driving the submit page in Chromium."""

from playwright.sync_api import expect


def type_spec(page, text):
    """Replaces the editor's text, as pasting does, and waits for the page's verdict on it."""
    page.click("#editor .ace_content")
    page.keyboard.press("Control+A")
    page.keyboard.insert_text(text)
    settle(page)


def settle(page):
    expect(page.locator("#submit")).not_to_have_attribute("aria-busy", "true")


def spec_text(page):
    settle(page)
    return page.evaluate("ace.edit('editor').getValue()")


def submit_spec(page, base_url, text):
    """Submits from a fresh page, and ends on the job's page."""
    page.goto(f"{base_url}/jobs/new/")
    type_spec(page, text)
    page.get_by_role("button", name="Submit").click()
    page.wait_for_url(lambda url: "/jobs/new/" not in url)
